"""Run strategies on the same tasks, and say which does better."""
