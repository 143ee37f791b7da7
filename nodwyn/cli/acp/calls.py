"""Tool calls, their results and the questions about them, in an editor's terms."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from nodwyn.cli.render.calls import call_subject, output_of, result_summary
from nodwyn.cli.render.diffs import caveats_of, file_title
from nodwyn.cli.render.summaries import one_line
from nodwyn.log import events as ev
from nodwyn.log.labels import TOOLS

Json = dict[str, Any]

# Limit on a running command's output, as an editor shows it: only its end is shown.
LIVE_OUTPUT_CHARS = 4000

_KINDS = {
    "fs-read": "read",
    "fs-write": "edit",
    "fs-edit": "edit",
    "fs-search": "search",
    "shell-exec": "execute",
}
_HUNK = re.compile(r"(?m)^@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@.*\n")


class EditorCall:
    def __init__(self, call: ev.Call, folder: Path, caller: str) -> None:
        self.id = call.id
        self.changes: list[ev.FilesChanged] = []
        self._folder = folder
        self._name = call.name
        self._output = ""
        self._args: Json = {}
        with suppress(ValueError, RecursionError):
            self._args = msgspec.json.decode(call.args, type=Json)
        path = self._args.get("path")
        is_file = call.name in TOOLS and isinstance(path, str)
        self._path = os.path.normpath(folder / str(path)) if is_file else None
        verb = TOOLS[call.name].verb if call.name in TOOLS else call.name
        self.title = f"{caller}: " * bool(caller) + f"{verb} {call_subject(call)}".rstrip()

    def announcement(self) -> Json:
        return {
            "toolCallId": self.id,
            "title": self.title,
            "kind": _KINDS.get(self._name, "other"),
            "status": "pending",
            "locations": [{"path": self._path}] if self._path else [],
            "rawInput": self._args,
        }

    def progress(self, more: str) -> Json:
        """An update's content takes the place of the last one's."""
        self._output = (self._output + more)[-LIVE_OUTPUT_CHARS:]
        return {"toolCallId": self.id, "content": [markdown(code(self._output))]}

    def ending(self, result: ev.ToolResult) -> Json:
        changes = [event for event in self.changes if not event.minor]
        content = [part for event in changes for part in changed_files(event, self._folder)]
        if result.diff and self._path and not any(event.files for event in changes):
            content += hunks(self._path, result.diff)
        is_verbatim = self._name in ("shell-exec", "fs-read", "fs-search")
        told = [code(result.text) if is_verbatim else result.text]
        if result.status == "unknown":
            output = output_of(result)
            told = [code(output)] * bool(output) + [f"{result_summary(result).capitalize()}."]
        content += map(markdown, [*told, *result.refused])
        went_well = result.status in ("ok", "answered")
        status = "completed" if went_well else "failed"
        return {"toolCallId": self.id, "status": status, "content": content}


def changed_files(event: ev.FilesChanged, folder: Path) -> list[Json]:
    root = Path(os.path.normpath(folder.joinpath(*[".."] * event.depth)))
    content = [markdown(caveat) for caveat in caveats_of(event)]
    for file in event.files:
        shown = hunks(str(root / file.path), file.diff, is_new=file.change == "added")
        content += shown or [markdown(file_title(file))]
    return content + [markdown(f"… and {event.more:,} more")] * bool(event.more)


def hunks(path: str, diff: str, *, is_new: bool | None = None) -> list[Json]:
    """The log holds a unified diff, and not the two files. So each hunk is a diff of its own."""
    _, *parts = _HUNK.split(diff)
    found = []
    for old_start, body in zip(parts[::3], parts[2::3], strict=True):
        lines = body.split("\n")
        old, new = ("".join(f"{x[1:]}\n" for x in lines if x[:1] in (" ", s)) for s in "-+")
        was_absent = old_start == "0" if is_new is None else is_new
        found.append(
            {"type": "diff", "path": path, "oldText": None if was_absent else old, "newText": new}
        )
    return found


def question(confirm: ev.Confirm, call_id: str, call: EditorCall | None) -> Json:
    """All that is to be allowed is in the content, since an editor cuts a title short."""
    detail = confirm.detail if confirm.topic == "plan" else code(confirm.detail)
    content = [markdown(confirm.text)] + [markdown(detail)] * bool(confirm.detail)
    about = call.announcement() if call else {"title": one_line(confirm.text), "kind": "other"}
    return about | {"toolCallId": call_id, "status": "pending", "content": content}


def options(confirm: ev.Confirm) -> list[Json]:
    offered = [
        ("yes", "Allow", "allow_once"),
        ("always", confirm.always and f"Always in this project: {confirm.always}", "allow_always"),
        ("everywhere", confirm.everywhere and "Always, in every project", "allow_always"),
        ("no", "Decline", "reject_once"),
    ]
    return [{"optionId": id, "name": name, "kind": kind} for id, name, kind in offered if name]


def markdown(text: str) -> Json:
    return {"type": "content", "content": {"type": "text", "text": text}}


def code(plain: str, language: str = "") -> str:
    """Editors read text as Markdown. No line of this can end its fence."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", plain))])
    return f"{fence}{language}\n{plain.rstrip()}\n{fence}"
