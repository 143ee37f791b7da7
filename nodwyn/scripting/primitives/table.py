"""Importing this declares every primitive in this package."""

import pkgutil
from importlib import import_module

from nodwyn.scripting import primitives

for module in pkgutil.iter_modules(primitives.__path__):
    import_module(f"{primitives.__name__}.{module.name}")
