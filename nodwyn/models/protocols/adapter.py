"""The former names."""

from nodwyn.models.protocols.decoder import Reply as Reply
from nodwyn.models.protocols.table import protocol_for

adapter_for = protocol_for
