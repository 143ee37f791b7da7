"""From a change to the text that a model saw, to a file's new bytes. No I/O."""
