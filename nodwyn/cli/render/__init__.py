"""Events as text: progress, one-line summaries, and what `nodwyn log` prints."""
