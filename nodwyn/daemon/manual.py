"""Write docs/protocol.md from the table: `python -m nodwyn.daemon.manual > docs/protocol.md`."""

import re
from inspect import getsource

from msgspec import Struct, inspect

from nodwyn.daemon import wire
from nodwyn.daemon.methods.every import METHODS
from nodwyn.daemon.table import EVERYONE, LOCAL, OWNER, Method
from nodwyn.daemon.type_names import Types
from nodwyn.daemon.views import SessionRow
from nodwyn.log.codec import EVENT_TYPES
from nodwyn.log.events import Event, Live, LiveOutput, Output, Progress

_CALLERS = {LOCAL: "this computer", OWNER: "this computer or a passkey device", EVERYONE: "anyone"}

_INTRODUCTION = f"""\
# The protocol

<!-- Generated from the method table: python -m nodwyn.daemon.manual > docs/protocol.md -->

[The daemon](daemon.md) speaks JSON-RPC 2.0 with named parameters: one value a line on its socket,
and one a message on the console's WebSocket. An unknown parameter is an error, which lists the
known ones.

- Requests start in the order in which they arrive. A method marked *waits* answers when it is
  done, and later requests go ahead meanwhile. Of the others, those that give the same `id`
  answer in order.
- Events that were logged before an answer are sent before it.
- A batch's requests run one after another.
- A session's `id` may be any unique start of it. A method that acts on a session resumes it if it
  is not open. One that only reads does not, but for `session.diff`, `session.messages` and
  `session.mentions.complete`.
- "Anyone" is this computer, a passkey device or an invited device. A connection's kind comes from
  the credential that it showed.

## Errors

An error has a `message` for a person, and `data.kind` for a program.

| code | meaning | kinds include |
|---|---|---|
| {wire.PARSE_ERROR} | not JSON in UTF-8, or nested too deeply | `protocol` |
| {wire.INVALID_REQUEST} | not a request, or too large | `protocol` |
| {wire.NO_SUCH_METHOD} | no such method | `protocol` |
| {wire.INVALID_PARAMS} | a missing, unknown or mistyped parameter | `protocol` |
| {wire.INTERNAL_ERROR} | a fault in nodwyn; the daemon prints the trace | `internal` |
| {wire.FAILED} | it was tried, and failed | `log`, `stopped`, `unreachable` |
| {wire.REFUSED} | not allowed, or not possible now | `forbidden`, `locked`, `key`, `refused` |
| {wire.MISUSED} | a mistake in the call or in the config | `usage`, `config` |

## Notifications

| method | params | after |
|---|---|---|
| `session.event` | `id`, and `event`: one of the [events](#events) | `session.subscribe` |
| `sessions.changed` | `rows`: a list of `SessionRow`; `deleted`: ids | `sessions.watch` |

## Methods

A field marked `?` may be absent, and in a result may be null. `[T]` is a list of `T`.
"""

_EVENTS = """\
## Events

Every event has `kind`. A logged one also has `seq` (from 1, with no gaps), `ts` (Unix time) and
`ctx` (the seq of its context's `context.narrow`, absent in the first conversation). `live`,
`output` and `progress` are sent but not logged. Ignore kinds and fields that you do not know.

| kind | fields | |
|---|---|---|"""


def page() -> str:
    types = Types()
    types.spell(inspect.type_info(SessionRow))
    parts = [_INTRODUCTION, *(_section(METHODS[name], types) for name in sorted(METHODS)), _EVENTS]
    kinds: list[type[Struct]] = [*EVENT_TYPES, Live, Output, Progress, LiveOutput]
    for kind in sorted(kinds, key=lambda kind: str(kind.__struct_config__.tag)):
        common = Event.__struct_fields__ if issubclass(kind, Event) else ()
        fields = types.fields(kind, common)
        parts.append(f"| `{kind.__struct_config__.tag}` | {fields} | {_meaning(kind)} |")
    parts.append("\n## Types\n\n| type | fields |\n|---|---|")
    parts += [f"| `{name}` | {fields} |" for name, fields in sorted(types.named.items())]
    return "\n".join(parts) + "\n"


def _meaning(event: type[Struct]) -> str:
    """Its docstring, and the comments on its fields."""
    commented = re.findall(r"(?m)^    (\w+): .*  # (.*)", getsource(event))
    sentences = [event.__doc__ or "", *(f"`{name}`: {comment}." for name, comment in commented)]
    return " ".join(" ".join(sentences).split())


def _section(method: Method, types: Types) -> str:
    callers = _CALLERS[method.callers]
    for who in (OWNER, LOCAL):
        if names := [name for name, allowed in method.restricted.items() if allowed == who]:
            callers += f"; {', '.join(f'`{name}`' for name in names)}: {_CALLERS[who]}"
    return (
        f"### {method.name}\n\n{method.doc}\n\n"
        f"- Callers: {callers}\n"
        f"- Parameters: {types.fields(method.params) or 'none'}\n"
        f"- Result{' (*waits*)' * method.slow}: {types.spell(inspect.type_info(method.result))}\n"
    )


if __name__ == "__main__":
    print(page(), end="")
