"""Events to lines and back. Lines end at a newline byte, and nowhere else."""

import functools
import operator
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from nodwyn.errors import NodwynError
from nodwyn.log.events import FORMAT, Event, SessionStart

EVENT_TYPES = tuple(Event.__subclasses__())

encode = msgspec.json.Encoder().encode


class DamagedLog(NodwynError):
    kind = "log"


class _Tagged(msgspec.Struct):
    kind: str
    seq: int


class _Header(msgspec.Struct):
    format: int


@functools.cache
def _decoder() -> msgspec.json.Decoder[Event]:
    return msgspec.json.Decoder(functools.reduce(operator.or_, EVENT_TYPES))


def decode_line(line: bytes) -> Event:
    """Raises ValueError for anything but one whole event."""
    try:
        return _decoder().decode(line)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None


def decode_log(lines: Iterable[bytes], file: Path) -> tuple[list[Event], bytes]:
    """The events, and the torn last line if there is one. Other damage is an error."""
    events, torn = [], b""
    for number, line in enumerate(lines, 1):
        if number == 1:
            _check_format(line, file)
        try:
            events.append(_decode_numbered(line, number))
        except ValueError as error:
            _check_kind(line, number, file)
            if line.endswith(b"\n"):
                raise DamagedLog(
                    f"{file}:{number}: this line is damaged ({error}). {way_out(number, file.stem)}"
                ) from None
            torn = line
        if not line.endswith(b"\n"):
            break  # or a writer's next bytes would be read as a line of their own
    if not events:
        raise DamagedLog(f"{file} holds no whole event, so it can be deleted")
    return events, torn


@contextmanager
def reading(events: list[Event]) -> Iterator[Iterator[Event]]:
    """Go through stored events, and name the line of one that contradicts those before it."""
    line = 0

    def in_order() -> Iterator[Event]:
        nonlocal line
        for event in events:
            line = event.seq
            yield event

    try:
        yield in_order()
    except (LookupError, ValueError) as error:
        start = events[0]
        assert isinstance(start, SessionStart)
        raise DamagedLog(
            f"line {line} of the log does not fit the lines before it ({error}). "
            + way_out(line, start.id)
        ) from None


def way_out(line: int, session_id: str) -> str:
    """What to do about a log that is damaged at this line."""
    fork = f", or go on from before it: nodwyn fork {session_id} --at {line - 1}"
    return f"The file was left as it is: fix the line{fork if line > 1 else ''}"


def _decode_numbered(line: bytes, number: int) -> Event:
    event = decode_line(line)
    if event.seq != number:
        raise ValueError(f"its seq is {event.seq}")
    if (number == 1) != (type(event) is SessionStart):
        raise ValueError("session.start must come first, and once")
    return event


def _check_kind(line: bytes, number: int, file: Path) -> None:
    """A newer nodwyn may have added events of a new kind to a log that an older one began."""
    try:
        found = msgspec.json.decode(line, type=_Tagged)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return
    known = {kind.__struct_config__.tag for kind in EVENT_TYPES}
    if found.seq == number and found.kind not in known:
        raise DamagedLog(
            f"{file}:{number}: the event {found.kind[:60]!r} was written by a newer nodwyn. "
            "Upgrade nodwyn to open this session; the file was not touched"
        )


def _check_format(first_line: bytes, file: Path) -> None:
    try:
        found = msgspec.json.decode(first_line, type=_Header).format
    except (msgspec.DecodeError, ValueError, RecursionError):
        return  # reported as damage, with its line
    if found > FORMAT:
        raise DamagedLog(
            f"{file} is in log format {found}, and this nodwyn reads up to format {FORMAT}. "
            "Upgrade nodwyn to open it; the file was not touched"
        )
