"""fs-search, and its two engines."""
