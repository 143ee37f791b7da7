"""The chat. Only this package, and the REPL's prompt, use rich or prompt_toolkit."""
