"""`nodwyn acp`: sessions for an editor, over version 1 of the Agent Client Protocol."""
