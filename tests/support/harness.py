"""Sessions in the test's own process, and the checks that every recorded session must pass."""

import contextlib
import itertools

import trio

from nodwyn.log import events as ev
from nodwyn.log.store import blobs_dir, read_log
from nodwyn.models.replay import each_request
from nodwyn.services import open_services
from nodwyn.session.session import Options, Session
from nodwyn.workbench.rerun.runner import recorded_files, rerun


class Agent:
    def __init__(self, services, project):
        self.services = services
        self.project = project
        self.sessions = []
        self._numbers = itertools.count()

    def strategy(self, source):
        file = self.project.parent / f"strategy-{next(self._numbers)}.scm"
        file.write_text(source)
        return str(file)

    async def open(self, source=None, **options):
        """SOURCE is the text of a strategy."""
        if source:
            options["strategy"] = self.strategy(source)
        self.sessions.append(await Session.create(self.services, self._options(options)))
        return self.sessions[-1]

    async def resume(self, session, **options):
        await session.close()
        self.sessions.append(
            await Session.resume(self.services, session.id, self._options(options))
        )
        return self.sessions[-1]

    async def turn(self, body, text="go", **options):
        """Run a turn whose whole loop is the Scheme in BODY; give the session and the end."""
        session = await self.open(f"(define (agent-turn request) {body})", **options)
        return session, await session.run_turn(text)

    def _options(self, options):
        return Options(repo=self.project, **options)


@contextlib.asynccontextmanager
async def open_agent(home, project):
    async with open_services(home) as services:
        agent = Agent(services, project)
        try:
            yield agent
        finally:
            for session in agent.sessions:
                await session.close()


def of(events, kind):
    return [event for event in getattr(events, "events", events) if isinstance(event, kind)]


def texts(request):
    """A request's messages as (role, text) pairs."""
    return [(message["role"], message.get("content") or "") for message in request.messages]


async def until(condition):
    with trio.fail_after(60):
        while not condition():
            await trio.sleep(0.005)


def assert_each_call_has_one_result(events):
    made = [call.id for reply in of(events, ev.LlmResp) for call in reply.calls]
    made += {call.id for reply in of(events, ev.LlmRevised) for call in reply.calls} - set(made)
    made += [own.call.id for own in of(events, ev.ToolCall)]
    assert sorted(made) == sorted(result.call for result in of(events, ev.ToolResult))
    assert len(set(made)) == len(made)


async def assert_reproducible(home, log):
    """Every request replays to its hash, and the recorded strategy would make it again."""
    events, blobs = read_log(log), blobs_dir(log.parent, log.stem)
    for request, body in each_request(events, blobs):
        assert body.sha256() == request.sha256, f"request {request.seq} does not replay"
    if of(events, ev.LlmReq | ev.ToolCall):
        verdict = await rerun(home, events, blobs, recorded_files)
        assert verdict.difference is None, str(verdict)
