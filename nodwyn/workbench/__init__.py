"""Tools for changing a strategy safely: check, test, rerun and fork."""
