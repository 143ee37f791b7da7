"""What the chat does for each command of its own. `session/commands.py` lists them."""
