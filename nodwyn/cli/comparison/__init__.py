"""How `nodwyn compare` shows its progress and its result."""
