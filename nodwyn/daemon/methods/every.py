"""Importing this fills the table: each module declares its methods as it loads."""

import pkgutil
from importlib import import_module

from nodwyn.daemon import methods
from nodwyn.daemon.table import METHODS
from nodwyn.daemon.web import methods as web_methods

__all__ = ["METHODS", "web_methods"]

for module in pkgutil.iter_modules(methods.__path__):
    import_module(f"{methods.__name__}.{module.name}")
