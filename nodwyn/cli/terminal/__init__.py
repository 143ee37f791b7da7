"""What `run`, `eval` and the chat read from a terminal: flags, keys, signals and input."""
