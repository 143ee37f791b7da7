"""Where checkpoints are kept: git's object store, and the trees in it."""
