"""A session's life cycle and its turns."""
