"""The events of a session: the stored format, and what every client is sent.

Fields at their default are left out of the JSON. A released field never changes its meaning.
"""

# ruff: noqa: F403
from nodwyn.log.events.base import *
from nodwyn.log.events.changes import *
from nodwyn.log.events.messages import *
from nodwyn.log.events.models import *
from nodwyn.log.events.permissions import *
from nodwyn.log.events.session import *
from nodwyn.log.events.tools import *
