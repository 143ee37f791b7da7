"""The command line: its commands, the chat, and what they print."""
