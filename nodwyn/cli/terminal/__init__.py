"""What `run`, `eval` and the chat share: flags, summaries, rendering and prompts."""
