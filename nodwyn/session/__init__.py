"""One conversation: its turns, its model, and the primitives that Scheme calls."""
