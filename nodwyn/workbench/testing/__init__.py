"""`nodwyn test`: a strategy on the real core, with scripted models and tools."""
