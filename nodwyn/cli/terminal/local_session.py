"""A session in this process, with its progress on stderr: what `run` and `eval` stand on."""

import argparse
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import trio

from nodwyn.cli.render.plain import PlainScreen
from nodwyn.cli.terminal.confirm_prompt import Asker, person_present
from nodwyn.cli.terminal.flags import choice_of, read_attachment
from nodwyn.daemon.sharing import share
from nodwyn.journal.journal import Item
from nodwyn.log.events import Answer, Confirm, SessionResume
from nodwyn.log.index import resolve_id
from nodwyn.services import Services, open_services
from nodwyn.session.session import Options, Session
from nodwyn.tools.project import project_scope


@asynccontextmanager
async def direct_session(
    args: argparse.Namespace,
    screen: PlainScreen,
    show: Callable[[Item], None],
    *,
    deferred: bool = False,
    reword: Callable[[Confirm], Confirm] = lambda confirm: confirm,
) -> AsyncIterator[Session]:
    """Open the session that the flags describe. `show` gets each event from its opening on."""
    attachments = [read_attachment(name) for name in args.attach]
    async with open_services() as services, trio.open_nursery() as nursery:
        session, opening = await _open(services, args, deferred)

        async def answer(confirm: int, answer: Answer, reason: str | None) -> None:
            session.answer(confirm, answer, reason=reason)

        try:
            for event in session.events[opening:]:
                show(event)
            session.listen(show)
            session.listen(Asker(screen, reword, nursery, answer).hear)
            nursery.start_soon(share, services, None, session)
            for name, data in attachments:
                await session.attach(name, data, confirmed=True)
            yield session
        finally:
            with trio.CancelScope(shield=True):
                await session.close()
            screen.end_line()
            nursery.cancel_scope.cancel()


async def _open(
    services: Services, args: argparse.Namespace, deferred: bool
) -> tuple[Session, int]:
    """The session, and the index of the first event that this opening wrote."""
    options = Options(
        repo=Path.cwd(),
        choice=choice_of(args.model, args.effort),
        delegates=args.delegate,
        judge=args.judge,
        strategy=args.strategy,
        mode=args.mode,
        add_dirs=args.add_dir,
        moved_here=args.moved_here,
        yes=args.yes,
        no_sandbox=args.no_sandbox,
        attended=person_present(),
        deferred=deferred and args.resume is None,
    )
    if args.resume is None:
        return await Session.create(services, options), 0
    session_id = resolve_id(services.paths.sessions_dir, args.resume, project_scope())
    session = await Session.resume(services, session_id, options)
    resumes = (e.seq - 1 for e in reversed(session.events) if isinstance(e, SessionResume))
    return session, next(resumes, len(session.events))
