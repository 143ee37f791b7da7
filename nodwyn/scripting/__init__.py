"""Loading a strategy, and serving the primitives that it calls."""
