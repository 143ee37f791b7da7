"""The words for an event's fields. The terminal imports them, and the console is served them."""

from msgspec import Struct

from nodwyn.log.events import Mode


class ToolLabel(Struct):
    verb: str
    subject: tuple[str, ...]  # the arguments that say what a call acts on


# By a turn's outcome, if it has no answer.
ENDINGS = {
    "stopped": "stopped",
    "limit": "reached a limit",
    "crashed": "was interrupted",
    "error": "failed",
}

# By a field of a turn's end. Each screen adds its own way out.
HINTS = {"refused": "If the server refuses what a message says, it will refuse later ones too."}

# By a result's status, if the call did not go well.
STATUSES = {
    "error": "failed",
    "declined": "declined",
    "skipped": "not run",
    "unknown": "interrupted",
}

ANSWERS = {
    "yes": "allowed",
    "no": "declined",
    "always": "allowed for this project",
    "everywhere": "allowed for every project",
}

# In the order in which the chat's key goes through them.
MODES: dict[Mode, str] = {
    "auto": "sandboxed commands run without a question",
    "ask": "each command asks first",
    "plan": "the project is read-only",
}

DIFF_SCOPES = {"turn": "The last turn that changed files", "session": "The whole session"}

REWINDS = {
    "both": "The conversation and the files",
    "conversation": "The conversation only",
    "files": "The files only",
}

# By how someone signed in, if not on this computer.
DEVICES = {"invite": "an invited device", "passkey": "a passkey device"}

# The core's tools. Any other shows its name, and all of its arguments.
TOOLS = {
    "fs-read": ToolLabel("Read", ("path",)),
    "fs-write": ToolLabel("Write", ("path",)),
    "fs-edit": ToolLabel("Edit", ("path",)),
    "fs-search": ToolLabel("Search", ("pattern", "path", "glob")),
    "shell-exec": ToolLabel("Run", ("command",)),
}
