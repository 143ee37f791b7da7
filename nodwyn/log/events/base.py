"""What every event has."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

FORMAT = 1

Via = Literal["local", "passkey", "invite"]


class Record(Struct, omit_defaults=True, gc=False):
    """A part of an event."""


class Event(Struct, tag_field="kind", kw_only=True, omit_defaults=True, gc=False):
    # No event is part of a cycle, and a collector that walked long logs would stall the daemon.
    seq: int = 0  # from 1, without gaps; set by the log
    ts: Annotated[float, Meta(ge=0, le=1e11)] = 0  # Unix time; set by the log
    ctx: int = 0  # the seq of the context's `context.narrow`; 0 is the first conversation
