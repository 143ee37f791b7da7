"""Find a strategy's mistakes: by reading its source, and by a trial that has no effect."""
