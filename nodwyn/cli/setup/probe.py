"""One small question to a model, which settles what a list of models cannot.

A list may be public, partial or missing. It says nothing of the key, the account's credit, or
whether the server was started so that it takes tools.
"""

import trio

from nodwyn.config.schema import Model
from nodwyn.egress.door import Door
from nodwyn.errors import ModelError, NodwynError
from nodwyn.log.events import ToolSpec
from nodwyn.models.catalog import Catalog, Status, unrecorded
from nodwyn.models.exchange import exchange
from nodwyn.models.profile import profile_of
from nodwyn.models.protocols.table import protocol_for
from nodwyn.window.messages import UserMessage

# Limit on the question that `init` or `doctor --ask` puts to a model: it counts as not answering.
TRIAL_SECONDS = 60

_QUESTION = UserMessage("Call the tool note with the text: ready")
_TOOL = ToolSpec(
    "note", "Keep a note.", {"type": "object", "properties": {"text": {"type": "string"}}}
)
_NO_CALL = "it answers, but did not call a tool when asked to; `--strategy small` may suit it"


async def try_model(door: Door, model: Model, listed: Status) -> Status:
    """Costs a few tokens. A doubt that the list raised still stands."""
    with trio.move_on_after(TRIAL_SECONDS):
        try:
            has_called = await _ask(door, model)
        except NodwynError as error:
            return Status(False, str(error))
        if listed.ok and listed.is_doubtful:
            return listed
        return Status(True, "it answers" if has_called else _NO_CALL)
    return Status(False, f"no answer within {TRIAL_SECONDS} seconds")


async def _ask(door: Door, model: Model) -> bool:
    """Whether it called the tool."""
    facts = await Catalog(door).facts(model, unrecorded)
    protocol = protocol_for(model.provider)
    shape = protocol.shape(profile_of(model, facts, None).settings)
    while True:
        body = protocol.body(shape, "", [_TOOL], [_QUESTION])
        try:
            reply = await exchange(
                door, shape, body, model.credential, unrecorded, lambda *live: None
            )
            return bool(reply.calls)
        except ModelError as error:
            if not (adjusted := protocol.adjust(shape, error)):
                raise
            shape = adjusted[0]
