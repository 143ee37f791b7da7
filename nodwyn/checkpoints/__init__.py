"""What the agent changed in the project: copies of it, diffs, undo and private workspaces."""
