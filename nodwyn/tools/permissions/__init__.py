"""What the approvals go by: the session's mode, and the rules for shell commands."""
