"""A coding agent whose loop is the user's own Scheme program."""
