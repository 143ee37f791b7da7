"""Running a strategy against a recorded session."""
