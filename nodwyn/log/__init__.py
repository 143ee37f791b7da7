"""Typed events, and the append-only store that keeps them."""
