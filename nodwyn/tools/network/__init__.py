"""The commands' own network, and the gate that is its only way out."""
