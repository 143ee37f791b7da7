"""The user's own files: where they are, what they say, and how they are edited."""
