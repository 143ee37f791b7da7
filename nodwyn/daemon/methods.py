"""The whole table. Each module imported here declares its methods as it loads."""

from nodwyn.daemon import model_methods, session_methods, settings_methods, watch_methods
from nodwyn.daemon.table import METHODS
from nodwyn.daemon.web import methods as web_methods

__all__ = [
    "METHODS",
    "model_methods",
    "session_methods",
    "settings_methods",
    "watch_methods",
    "web_methods",
]
