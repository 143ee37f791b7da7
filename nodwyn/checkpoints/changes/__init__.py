"""What is worked out from checkpoints: diffs, merges, and how to take a change back."""
