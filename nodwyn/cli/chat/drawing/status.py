"""The line under the message: model and effort, a queued choice, the context gauge, cost."""

from pathlib import Path

from rich.cells import cell_len
from rich.text import Text

from nodwyn.cli.render.summaries import choice_label, dollars, one_line, short_number
from nodwyn.log.events import Choice
from nodwyn.session.details import Details
from nodwyn.tools.sandbox.git import find_repository

GAUGE_CELLS = 8
NEARLY_FULL = 0.8
ROOM_FOR_BAR = 70

_GAP = 3


def status_line(details: Details, flags: list[str], place: str, room: int) -> Text:
    """The model's name is shortened first, so that the figures always show. `place`, the
    folder and branch, is shown if there is room."""
    parts = [_gauge(details, wide=room >= ROOM_FOR_BAR)]
    if details.cost:
        parts.append(Text(dollars(details.cost), "dim"))
    if details.mode:
        parts.append(Text(details.mode, "dim" if details.mode == "auto" else "yellow"))
    parts += [Text(flag, "yellow") for flag in flags]
    model = details.model
    if model and model.queued:
        parts.insert(0, Text(f"next: {one_line(choice_label(model.queued), 24)}", "yellow"))
    rest = Text.assemble((" · ", "dim")).join([Text(), *parts])
    if model is None:
        return Text("no model", "red") + rest
    if model.unavailable:
        return Text("model unavailable; see /model", "red") + rest
    effort = f" {one_line(model.effort, 12)}" if model.effort else ""
    label = Text(choice_label(Choice(model.name, model.server, model.model)), "cyan")
    label.truncate(max(room - rest.cell_len - len(effort), 8), overflow="ellipsis")
    line = Text.assemble(label, (effort, "cyan"), rest)
    if (spare := room - line.cell_len - cell_len(place)) >= _GAP:
        line.append(" " * spare + place, "dim")
    return line


def place_of(folder: str) -> str:
    """Such as `shop (main)`. Reading HEAD costs less than starting git."""
    name, repository = Path(folder).name or folder, find_repository(Path(folder))
    try:
        head = (repository.own / "HEAD").read_text(errors="replace") if repository else ""
    except OSError:
        head = ""
    branch = head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else head[:7]
    return one_line(f"{name} ({branch.strip()})" if branch else name, 60)


def _gauge(details: Details, *, wide: bool) -> Text:
    tokens, high_water = details.context_tokens, details.high_water
    if not details.sized:  # its server is asked for the size at the first request
        return Text(f"{short_number(tokens)} tokens", "dim")
    share = tokens / max(high_water, 1)
    filled = min(round(share * GAUGE_CELLS), GAUGE_CELLS)
    bar = "▰" * filled + "▱" * (GAUGE_CELLS - filled) + " " if wide else ""
    text = f"{bar}{share:.0%} of {short_number(high_water)}"
    return Text(text, "yellow" if share >= NEARLY_FULL else "dim")
