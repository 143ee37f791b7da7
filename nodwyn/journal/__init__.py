"""A live session's record: its events, what they add up to, and how they are closed."""
