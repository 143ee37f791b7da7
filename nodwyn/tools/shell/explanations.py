"""Saying where the sandbox was the cause of what a command printed, whatever its exit status."""

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from nodwyn.tools.project import within
from nodwyn.tools.sandbox.enclosure import Enclosure
from nodwyn.tools.sandbox.policy import View
from nodwyn.tools.secrets.values import STAND_IN
from nodwyn.tools.setting import ToolSetting
from nodwyn.tools.shell.job import Job

_MAX_LISTED = 8
_MAX_LINES = 20  # of one kind of error, that are looked at

# As programs print them, which is not how their source, or a manual, has them.
_READ_ONLY = re.compile(
    r"(?im)[:\]] (Read-only file system|Device or resource busy)(: |, | \(|'?$)"
    r"|\bE(ROFS|BUSY)\b[: ] |resource busy or locked, "
)
_MISSING = re.compile(
    r"(?im)[:\]] (No such file or directory|(command |required file )?not found$)|: does not exist"
)
# For text in lower case, and each on its own: a pattern takes many times as long.
_HINTS_OF_READ_ONLY = ["read-only file", "busy", "erofs"]
_HINTS_OF_MISSING = ["no such file", "not found", "not exist"]
_NO_NETWORK = [
    "network is unreachable",
    "could not resolve host",
    "failure in name resolution",
    "enetunreach",
    "eai_again",
    "unknownhostexception",
    "dial tcp",
    "dial udp",
    "failed to lookup address",
]
_NO_OTHER_HOST = re.compile(r"failed to connect to (?!localhost|127\.|::1)")
_NO_SERVER = re.compile(r"Connection refused|ECONNREFUSED|Failed to connect to")
_NEEDS_THE_HOST = re.compile(
    r"docker\.sock|Host key verification failed|Permission denied \(publickey|failed to sign"
    r"|could not read Username|no new privileges"
)
_GIT_IS_LOST = re.compile(r"not a git repository|bad object|unable to normalize alternate")
_PATH = re.compile(r"(?<![\w.:/~$-])(?:~|\$HOME|\.\.)?/[\w.@+/-]+")
_NO_PROGRAM = re.compile(r"([\w.+-]+)['’]?: (?:command not found|not found|No such file)")
_MOVES_TO_TMP = re.compile(r"\bmv\s[^;&|\n]*\s[\"']?(/var)?/tmp(/[^\s;&|]*)?\s*(?=[;&|\n]|$)")
_WAY_OUT = "unsandboxed=true asks the user."


def listed(names: Iterable[str]) -> str:
    names = sorted(set(names))
    more = f" and {len(names) - _MAX_LISTED} more" if len(names) > _MAX_LISTED else ""
    return ", ".join(names[:_MAX_LISTED]) + more


def _has_any(words: list[str], lowered: str) -> bool:
    return any(word in lowered for word in words)


def _lines_with(pattern: re.Pattern[str], text: str) -> str:
    lines = [line[:500] for line in text.splitlines() if pattern.search(line)]
    return "\n".join(lines[:_MAX_LINES])


def _named_in(text: str, names: list[str]) -> list[str]:
    """Those that the text spells out; failing that, the files whose last names it has."""

    def is_there(name: str, not_after: str) -> bool:
        pattern = rf"(?<![\w.{not_after}]){re.escape(name)}(?![.-]\w|\w)"
        return name in text and re.search(pattern, text) is not None

    exact = [name for name in names if is_there(name, "/")]
    return exact or [name for name in names if is_there(name.rpartition("/")[2], "")]


class Explainer:
    def __init__(self, setting: ToolSetting) -> None:
        self._setting = setting
        self._project = setting.project
        self._told: set[str] = set()  # the withheld variables and masked files named so far

    def explain(self, job: Job, view: View, enclosure: Enclosure, withheld: list[str]) -> None:
        printed, say = job.output.both_ends, job.refused.append
        lowered = printed.lower()
        is_quoting = job.scope.only_reads and job.status == 0  # as a log of an old error
        may_be_refused = not is_quoting and _has_any(_HINTS_OF_READ_ONLY, lowered)
        if may_be_refused and (lines := _lines_with(_READ_ONLY, printed)):
            why = self._why(lines, view)
            say(f"The sandbox refused a change, so this may be only partly done: {why}")
        may_be_hidden = _has_any(_HINTS_OF_MISSING, lowered)
        if may_be_hidden and (hidden := self._hidden(_lines_with(_MISSING, printed), view)):
            say(
                f"The sandbox hides {listed(hidden)}. The user can show a folder with --add-dir or"
                f" [sandbox] read; {_WAY_OUT}"
            )
        if view.repository and _GIT_IS_LOST.search(printed):
            stores = view.repository.stored_elsewhere()
            if hidden := [store for store in stores if not view.mounts.shows(store)]:
                say(
                    f"The sandbox hides {listed(hidden)}, where git keeps the project's objects."
                    " The user can add it to [sandbox] write."
                )
        if cut_off := self._why_no_network(printed, lowered, enclosure):
            say(cut_off)
        if job.status and _NEEDS_THE_HOST.search(printed):
            say(f"The sandbox has none of the user's logins, keys or sockets; {_WAY_OUT}")
        if job.status == 0 and _MOVES_TO_TMP.search(job.command):
            say("/tmp is the sandbox's own: the user cannot see it, and it goes with the session.")
        masked = [path for path, shown in view.unheld.items() if shown.is_masked]
        self.explain_secrets(job, withheld, masked)

    def explain_secrets(self, job: Job, withheld: list[str], masked: list[str]) -> None:
        """Each is named at its first mention, at the first failure, and at any that mentions it."""
        text, failed = f"{job.command}\n{job.output.both_ends}", job.status != 0

        def concerned(names: Iterable[str]) -> list[str]:
            names = list(names)
            new = [name for name in names if name not in self._told]
            if failed:
                found = _named_in(text, names) or new
            else:
                found = [
                    name
                    for name in _named_in(text if STAND_IN in text else job.command, names)
                    if name in new
                ]
            self._told.update(found)
            return found

        # nodwyn's own keys are no project's business, and nobody can allow them.
        if names := concerned(name for name in withheld if not name.startswith("NODWYN_KEY_")):
            job.refused.append(
                f"The secret in ${listed(names).replace(', ', ', $')} is withheld from commands."
                " If it is needed, the user can name it in [sandbox] env."
            )
        if names := concerned(map(self._project.name, masked)):
            job.refused.append(
                f"Commands see stand-ins for the secrets in {listed(names)}, which git ignores"
                " here. If the real ones are needed, the user can add to [sandbox] secrets."
            )

    def _why(self, lines: str, view: View) -> str:
        if self._setting.approvals.read_only:
            return "this is plan mode, which keeps the project read-only."
        if view.read_only:
            return "it was taken for a command that only reads. If it writes, run it with `env`."
        if names := listed(_named_in(lines, list(map(self._project.name, view.unheld)))):
            return f"no checkpoint holds {names}, which commands can only read; {_WAY_OUT}"
        if re.search(r"\.nodwyn|\.git(config|/)|hooks/|\.scm\b", lines):
            return f"git's hooks and settings, and strategies, are read-only; {_WAY_OUT}"
        return (
            f"only the project can be written. The user can add a folder with --add-dir; {_WAY_OUT}"
        )

    def _hidden(self, lines: str, view: View) -> list[str]:
        """The paths and programs, among those that were not found, that are out of view."""
        hidden = []
        for name in _PATH.findall(lines):
            path = re.sub(r"^(~|\$HOME)", lambda _: view.home, name)
            real = os.path.realpath(Path(self._project.start, path))
            is_in_view = view.mounts.shows(real) or within(real, self._project.root)
            # In the home folder, not even whether it exists is told.
            is_personal = within(real, view.home) and "/." not in real.removeprefix(view.home)
            if not is_in_view and not real.startswith(("/proc/", "/dev/")):
                hidden += [name] if is_personal or os.access(real, os.F_OK) else []
        for name in _NO_PROGRAM.findall(lines):
            program = shutil.which(name, path=self._setting.environment.get("PATH"))
            if program and not within(os.path.realpath(program), self._project.root):
                hidden += [] if view.mounts.shows(os.path.realpath(program)) else [program]
        return hidden

    def _why_no_network(self, printed: str, lowered: str, enclosure: Enclosure) -> str | None:
        network = self._setting.config().sandbox.network
        is_cut_off = network is False or enclosure.gate is None  # even from this machine's servers
        missed = _has_any(_NO_NETWORK, lowered) or _NO_OTHER_HOST.search(lowered)
        if network or not (missed or (is_cut_off and _NO_SERVER.search(printed))):
            return None
        if network is False:
            return "The sandbox has no network: sandbox.network is false."
        if enclosure.gate is None:
            return (
                f"The sandbox has no network, as it cannot go by host ({enclosure.why_no_gate})."
                " sandbox.network = true gives commands the open network."
            )
        return (
            "In the sandbox, only programs that use $HTTPS_PROXY reach other machines. For any"
            ' other, the user can add "HOST:PORT" to sandbox.hosts in their config.'
        )
