"""Find a strategy's mistakes: by reading its source, and by a trial that has no effect."""

from nodwyn.workbench.check.source import check_source

__all__ = ["check_source"]
