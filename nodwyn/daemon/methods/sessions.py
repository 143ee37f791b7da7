"""Methods that open a session, act on it and close it."""

from pathlib import Path
from typing import Literal

from msgspec import Struct, structs

from nodwyn.config.schema import McpServer
from nodwyn.daemon import task_defaults
from nodwyn.daemon.connection import Connection
from nodwyn.daemon.table import EVERYONE, LOCAL, OWNER, Params, method
from nodwyn.errors import Refused, UsageError
from nodwyn.log.events import Answer, Choice, Mode
from nodwyn.scripting.sources import resolve_strategies
from nodwyn.session.details import Details
from nodwyn.session.lifecycle import check_judge, project_folder, set_permissions
from nodwyn.session.session import Options, Session


class Target(Params):
    id: str


class Choosing(Params, kw_only=True):
    name: str | None = None
    server: str | None = None
    model: str | None = None
    effort: str | None = None

    def choice(self) -> Choice | None:
        choice = Choice(self.name, self.server, self.model, self.effort)
        return None if choice == Choice() else choice


class Opening(Choosing, kw_only=True):
    delegates: list[str] | None = None
    judge: str | None = None
    strategy: str | list[str] | None = None
    mode: Mode | None = None
    add_dirs: list[str] | None = None
    environment: dict[str, str] | None = None
    mcp: list[McpServer] | None = None
    yes: bool | None = None
    no_sandbox: bool | None = None

    def options(self, caller: Connection, repo: Path) -> Options:
        return Options(
            repo=repo,
            choice=self.choice(),
            delegates=self.delegates,
            judge=self.judge,
            strategy=self.strategy,
            mode=self.mode,
            add_dirs=[_folder(folder) for folder in self.add_dirs or []],
            environment=self.environment,
            mcp=self.mcp or [],
            yes=bool(self.yes),
            no_sandbox=bool(self.no_sandbox),
            by=caller.via,
        )


_FIXED_WHILE_OPEN = ("judge", "strategy", "mcp", "yes", "no_sandbox")
_WHO_CHOOSES = dict.fromkeys(Opening.__struct_fields__, LOCAL) | dict.fromkeys(
    (*Choosing.__struct_fields__, "mode"), OWNER
)


async def acting_on(caller: Connection, name: str) -> Session:
    """The session, resumed if it is not open."""
    hub = caller.hub
    return await hub.resume(hub.resolve(name), Opening().options(caller, Path()))


def _if_open(caller: Connection, name: str) -> Session | None:
    return caller.hub.sessions.get(caller.hub.resolve(name))


class Open(Opening):
    repo: str
    deferred: bool = False
    remember: bool | None = None


@method("session.open", callers=EVERYONE, restricted=_WHO_CHOOSES, slow=True)
async def open_session(caller: Connection, params: Open) -> Details:
    """Open a session in the folder `repo`, an absolute path. A device may name only a project
    that already has a session. The model is a `name`, or a `model` id on a `server`; with
    neither it is `[control]`. `strategy` is a shipped name or an absolute path, or a list of them
    to load in order. With `deferred`, no log is written until there is something to record, and it
    closes if you leave before then.
    `remember` says whether `newtask.last` keeps these choices; by default, if any was made.
    `add_dirs` are further folders that tools may write, and `environment` is what commands get in
    place of the daemon's own. `mcp` are further MCP servers, for as long as it stays open; the
    config's win a clash of names."""
    hub = caller.hub
    if caller.via != "local" and params.repo not in await task_defaults.projects(hub):
        raise Refused(
            "a device opens tasks only in projects that already have one; "
            "start the first on the computer that nodwyn runs on",
            kind="forbidden",
        )
    options = params.options(caller, _folder(params.repo))
    session = await hub.create(structs.replace(options, deferred=params.deferred))
    if params.deferred:
        hub.nursery.start_soon(_close_if_unused, caller, session.id)
    chose = bool(options.choice or options.delegates or options.judge or options.strategy)
    if chose if params.remember is None else params.remember:
        await task_defaults.remember(hub.paths, options, session.strategy.names)
    return session.details()


async def _close_if_unused(opener: Connection, session_id: str) -> None:
    """No list shows a session without a log, so nobody else would ever close it."""
    await opener.left.wait()
    await opener.hub.close(session_id, unless=lambda session: opener.hub.has_log(session.id))


class Resume(Opening):
    id: str
    repo: str | None = None
    moved_here: bool = False


@method("session.resume", callers=EVERYONE, restricted=_WHO_CHOOSES | {"repo": LOCAL}, slow=True)
async def resume(caller: Connection, params: Resume) -> Details:
    """Open an earlier session, or join it if it is open. `repo` is the project that an `id` of
    `last` refers to. Choosing a model is a switch. An open session is opened afresh if `judge`,
    `strategy`, `mcp`, `yes` or `no_sandbox` would change, which is refused while it is busy.
    `moved_here` says that the session's project, which is gone from where it was, is now `repo`."""
    hub = caller.hub
    repo = _folder(params.repo) if params.repo else None
    session_id = hub.resolve(params.id, repo)
    options = params.options(caller, repo or Path())
    options.moved_here = params.moved_here and repo is not None
    while True:
        if session := hub.sessions.get(session_id):
            changes = _changes(session, hub.options[session_id], options, params)
            if not changes:
                if choice := params.choice():
                    await session.set_model(choice, by=caller.via)
                if params.delegates is not None:
                    session.set_delegates(params.delegates)
                set_permissions(session.resources, options)
                session.use_environment(options.environment)
                return session.details()
            if session.busy:
                raise Refused(
                    f"session {session_id} is working, and was opened with a different "
                    f"{' and '.join(changes)}; resume it as it was opened, or stop it first"
                )
            await hub.close(session_id)
        session = await hub.resume(session_id, options)
        if hub.options.get(session_id) is options:  # else another call opened it meanwhile
            return session.details()


def _changes(session: Session, held: Options, wanted: Options, params: Resume) -> list[str]:
    """What only opening it afresh could change. A mistake is raised while it is still open."""
    check_judge(session.resources, params.judge)
    given = {name: getattr(params, name) for name in _FIXED_WHILE_OPEN}
    if params.strategy is not None:
        given["strategy"] = resolve_strategies(params.strategy, wanted.repo)
    now = structs.replace(held, judge=session.journal.state.judge, strategy=session.strategy.names)
    return [name for name, value in given.items() if value not in (None, getattr(now, name))]


class Close(Target):
    unless_used: bool = False


@method("session.close", slow=True)
async def close(caller: Connection, params: Close) -> None:
    """Stop the turn, end background commands, and let go of the log and the interpreter. With
    `unless_used`, a session that is busy or has another subscriber stays open."""
    hub = caller.hub

    def is_used(session: Session) -> bool:
        return session.busy or bool(hub.subscribers(session.id) - {caller.outbox})

    await hub.close(hub.resolve(params.id), unless=is_used if params.unless_used else None)


class Send(Target):
    text: str
    mode: Literal["queue", "steer"] = "queue"


class Sent(Struct):
    queued: bool


@method("session.send", callers=EVERYONE)
async def send(caller: Connection, params: Send) -> Sent:
    """Send a message, and return at once. While the session is busy, `queue` runs it next and
    `steer` offers it to `(take-steering)`."""
    session = await acting_on(caller, params.id)
    queued = session.busy
    session.send(params.text, params.mode, caller.via, caller.device)
    return Sent(queued)


@method("session.abort", callers=EVERYONE)
async def abort(caller: Connection, params: Target) -> None:
    """Stop the turn and drop what is queued. An idle session is left as it is."""
    if session := _if_open(caller, params.id):
        session.abort()


class AtEvent(Target):
    seq: int


@method("session.unqueue", callers=EVERYONE)
async def unqueue(caller: Connection, params: AtEvent) -> None:
    """Take back the message that the `user.queued` event with this seq holds."""
    (await acting_on(caller, params.id)).unqueue(params.seq)


class Answering(Target):
    confirm: int
    answer: Answer
    reason: str | None = None


@method("session.answer", callers=EVERYONE)
async def answer(caller: Connection, params: Answering) -> None:
    """Answer the `confirm` event with this seq. Any client may; the first answer counts. With a
    no, the model is told `reason`."""
    session = _if_open(caller, params.id)
    if session is None:
        raise Refused("that question is no longer waiting: its session has closed")
    asked = session.journal.state.confirms.get(params.confirm)
    if asked and asked.topic == "plan" and params.answer != "no":  # before the question is spent
        approvals = session.resources.approvals
        approvals.check_mode(approvals.mode_after_plan, caller.via)
    session.answer(params.confirm, params.answer, caller.via, params.reason)


class Evaluate(Target):
    source: str
    name: str = "eval"
    hold: bool = False


class Evaluated(Struct):
    value: str | None


@method("session.eval", slow=True)
async def evaluate(caller: Connection, params: Evaluate) -> Evaluated:
    """Evaluate Scheme in the session, and give the last value as `write` shows it. `name` is the
    file name in traces. `hold` keeps the turn open for the next call, until `(end-turn)`."""
    session = await acting_on(caller, params.id)
    return Evaluated(await session.evaluate(params.source, params.name, hold=params.hold))


@method("session.reload", slow=True)
async def reload(caller: Connection, params: Target) -> None:
    """Load the strategy files again."""
    await (await acting_on(caller, params.id)).reload()


@method("session.commands", callers=EVERYONE, slow=True)
async def commands(caller: Connection, params: Target) -> dict[str, str]:
    """The strategy's slash commands, with what each does. None while the session is not open."""
    session = _if_open(caller, params.id)
    return await session.commands() if session else {}


@method("session.loaded", callers=EVERYONE, slow=True)
async def loaded(caller: Connection, params: Target) -> list[str]:
    """What the strategy has loaded, such as instructions and skills, in short phrases."""
    session = _if_open(caller, params.id)
    return await session.loaded() if session else []


@method("session.names", slow=True)
async def names(caller: Connection, params: Target) -> list[str]:
    """The names that the session's Scheme defines, for completion."""
    session = _if_open(caller, params.id)
    return session.names() if session else []


class Run(Target):
    text: str
    until: str | None = None
    no_sandbox: bool = False


@method("run.start")
async def start_run(caller: Connection, params: Run) -> None:
    """Start an unwatched run, as `nodwyn run --yes --until` does, and return at once."""
    (await acting_on(caller, params.id)).start_run(params.text, params.until, params.no_sandbox)


@method("run.stop", callers=EVERYONE)
async def stop_run(caller: Connection, params: Target) -> None:
    """Stop the run. An ordinary turn goes on."""
    session = _if_open(caller, params.id)
    if session and session.details().running:
        session.abort()


def _folder(repo: str) -> Path:
    """The daemon's own working folder means nothing to its clients."""
    if not (repo == "~" or repo.startswith(("/", "~/"))) or "\0" in repo:
        raise UsageError(f"a folder must be given as an absolute path, and {repo!r} is not")
    return project_folder(repo)
