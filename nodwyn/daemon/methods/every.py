"""The whole table. Each module imported here declares its methods as it loads."""

from nodwyn.daemon.methods import models, sessions, settings, watch
from nodwyn.daemon.table import METHODS
from nodwyn.daemon.web import methods as web

__all__ = ["METHODS", "models", "sessions", "settings", "watch", "web"]
