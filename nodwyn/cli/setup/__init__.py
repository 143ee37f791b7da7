"""The parts of `init`, `keys`, `trust`, `models` and `doctor`."""
