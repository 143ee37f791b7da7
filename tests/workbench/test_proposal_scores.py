"""Scoring a proposed strategy on a task file, with a scripted model."""

import pytest

from tests.support.harness import until
from tests.support.needs import need

STRATEGY = """(define (agent-turn request)
  (assoc-ref (propose-strategy "(include \\"../lib/fix.scm\\")" "tasks.toml") 'scores))"""
FIX = """(define (agent-turn request)
  (call-tool "fs-write" '((path . "fixed") (content . "yes"))) "Fixed.")"""
TASKS = '[[task]]\nname = "one"\nrepo = "repo"\nprompt = "Fix."\ncheck = "test -f fixed"'


@pytest.mark.parametrize("answer", ["yes", "no"])
async def test_a_proposal_runs_on_the_tasks_only_after_a_person_saw_all_of_it(
    agent, server, project, answer
):
    need("bwrap")
    for folder in ("repo", "lib"):
        (project / folder).mkdir()
    (project / "lib/fix.scm").write_text(FIX)
    (project / "tasks.toml").write_text(TASKS)
    server.always("No idea.")
    session = await agent.open(STRATEGY, yes=True)
    session.send("go")
    questions = []
    for given in (answer, "no"):
        await until(lambda: session.details().waiting or not session.busy)
        assert questions or not server.requests
        questions += session.details().waiting
        session.answer(questions[-1].seq, given)
    await session.idle()
    scoring, writing = questions
    assert "trusted code" in scoring.text and FIX in scoring.detail
    shown = " ".join(writing.text.split())
    assert ("default 0/1" in shown and "proposed.scm 1/1" in shown) == (answer == "yes")
    assert len(server.requests) == (answer == "yes")
    assert not (project / ".nodwyn").exists()
