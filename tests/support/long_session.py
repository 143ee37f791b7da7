"""A long session against the strict stand-in for a vendor, with every kind of edit of history."""

import itertools

from nodwyn.log import events as ev
from tests.support.scripted import call, reply

NOTE = "The task is to read the files. Many are read, and none is changed. Next: read on."
TRIMMING = "(define compact-threshold #f)"
ROUNDS_A_TURN = 10


def source(number, lines):
    return "".join(
        f"value_{number}_{i} = compute({i}, 'some ordinary source text here')\n"
        for i in range(lines)
    )


def wants_note(request):
    return b"write a handover note" in request.body[-600:]


class Reader:
    """The scripted model: it reads one file a round, now and then a dozen small ones at once."""

    def __init__(self):
        self.rounds = 0
        self._files = itertools.count()

    def __call__(self, request):
        if wants_note(request):
            return reply(NOTE, thinking="What matters?")
        self.rounds += 1
        thinking = f'Round {self.rounds}: é, 🙂 and a "quote".'
        if self.rounds % ROUNDS_A_TURN == 0:
            return reply("Read.", thinking=thinking)
        if self.rounds % ROUNDS_A_TURN == 5:
            calls = [call("fs-read", path=f"small{n}.py", limit=self.rounds) for n in range(12)]
            return reply("Now the small ones.", calls, thinking)
        return reply("", [call("fs-read", path=f"f{next(self._files)}.py")], thinking)


async def run(agent, vendor, rounds, lines, names=("control",)):
    """Compacts in the first half and trims in the second, with a resume before each turn. At a
    quarter, AGENTS.md changes. The turns go to the models `names` in rotation."""
    for number in range(rounds):
        (agent.project / f"f{number}.py").write_text(source(number, lines))
    for number in range(12):
        (agent.project / f"small{number}.py").write_text(source(number, 1))
    vendor.always(reader := Reader())
    turns, session = rounds // ROUNDS_A_TURN, await agent.open()
    for turn, name in zip(range(turns), itertools.cycle(names)):
        (agent.project / "AGENTS.md").write_text("Be quick." if turn > turns // 4 else "Take care.")
        strategy = agent.strategy(TRIMMING if turn >= turns // 2 else "")
        session = await agent.resume(session, strategy=strategy, choice=ev.Choice(name=name))
        end = await session.run_turn(f"Read on, for turn {turn}.")
        assert (end.outcome, end.error) == ("done", None)
    assert reader.rounds == rounds and vendor.refusals == []
    kinds = [type(event) for event in session.events]
    assert ev.LlmError not in kinds
    assert any(getattr(event, "lasting", False) for event in session.events), "no compaction"
    assert any(getattr(event, "water", None) for event in session.events), "no trim"
    return session
