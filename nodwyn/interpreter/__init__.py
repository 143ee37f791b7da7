"""Chibi-Scheme behind a small Python class. It knows nothing of agents."""
