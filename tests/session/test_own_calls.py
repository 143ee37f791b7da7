"""The strategy's own calls and reads. The `home` fixture replays and reruns each log."""

import pytest

from nodwyn.interpreter.sources import Source
from nodwyn.log import events as ev
from nodwyn.log.store import blobs_dir, log_path
from nodwyn.workbench.rerun.runner import recorded_files, rerun
from tests.support.harness import assert_each_call_has_one_result, of, texts, until
from tests.support.scripted import call

WRITE = """(call-tool "fs-write" '((path . "made.txt") (content . "made")))"""
UNATTENDED = {"attended": False, "yes": True, "no_sandbox": True}


def shown(form, *keys):
    fields = " ".join(f"(assoc-ref result '{key})" for key in keys)
    return f"(let ((result {form})) (concat (list {fields})))"


async def test_a_command_gives_its_status_and_no_model_sees_it(agent, server):
    server.script("done")
    run = """(call-tool "shell-exec" '((command . "echo marker; exit 3")))"""
    body = f'(let ((text {shown(run, "status", "exit")})) (run-rounds "control") text)'
    session, end = await agent.turn(body, **UNATTENDED)
    assert end.answer == '("error" 3)'
    assert b"marker" not in server.requests[0].body
    (made,), (result,) = of(session, ev.ToolCall), of(session, ev.ToolResult)
    assert (result.call, result.by, result.exit) == (made.call.id, "strategy", 3)


async def test_a_rerun_has_no_effect_and_notices_another_call_or_none(agent, home, project):
    session, end = await agent.turn(shown(WRITE, "diff"))
    assert "+made" in end.answer
    (project / "made.txt").unlink()

    async def verdict(old="", new=""):
        def files(strategy):
            return [Source(f.name, f.text.replace(old, new)) for f in recorded_files(strategy)]

        blobs = blobs_dir(home.sessions_dir, session.id)
        return str(await rerun(home, session.events, blobs, files))

    assert (await verdict()).startswith("same")
    assert "runs the call fs-write" in await verdict("made.txt", "other.txt")
    assert "does not call fs-write" in await verdict(WRITE, "'((diff . 1))")
    assert not list(project.iterdir())


@pytest.mark.parametrize(
    ("form", "status"),
    [
        ("""(call-tool "fs-read" '((path . ".env")))""", "declined"),
        ("""(call-tool "fs-write" '((path . ".nodwyn/init.scm") (content . "1")))""", "declined"),
        ("""(call-tool "fs-write" '((path . "../out.txt") (content . "1")))""", "error"),
        ("""(call-tool "shell-exec" '((command . "touch ran")))""", "declined"),
    ],
)
async def test_a_call_passes_the_guards_of_a_models(agent, project, form, status):
    (project / ".env").write_text("PASSWORD=correct-horse-battery\n")
    _, end = await agent.turn(shown(form, "status"), attended=False, mode="ask")
    assert end.answer == f'("{status}")'
    assert [path.name for path in project.iterdir()] == [".env"]
    assert not (project.parent / "out.txt").exists()


@pytest.mark.parametrize(
    "form", ["""(call-tool "fs-search" '())""", '(project-read "a")', '(project-files "*")']
)
async def test_calls_and_reads_count_against_the_limit(agent, configure, form):
    configure("[limits]\ntool_calls = 3")
    _, end = await agent.turn(f"(let loop () {form} (loop))")
    assert (end.outcome, "tool_calls = 3" in end.error) == ("limit", True)


@pytest.mark.parametrize(
    ("form", "advice"),
    [
        ("""(call-tool "fs-raed" '())""", "did you mean fs-read?"),
        ("""(call-tool "fs-read" '("a.txt"))""", "alist"),
        ('(project-read ".env")', ".env"),
        ('(project-read "../outside")', "outside"),
    ],
)
async def test_a_mistake_is_an_error_that_says_so(agent, project, form, advice):
    (project / ".env").write_text("PASSWORD=correct-horse-battery\n")
    session, end = await agent.turn(form)
    assert (end.outcome, advice in end.error) == ("error", True)
    assert "correct-horse" not in repr(session.events)


async def test_reads_work_while_the_prompt_is_built_and_rerun_from_the_log(agent, server, project):
    (project / "b.md").write_text("bee")
    (project / "a.md").write_bytes(b"\xef\xbb\xbfay\r\n")
    server.script("ok")
    session = await agent.open("""
        (define (system-prompt)
          (concat (map project-read (append (project-files "*.md") '("absent")))))""")
    await session.run_turn("go")
    assert texts(server.requests[0])[0][1].startswith('("ay\\n" "bee" #f)')
    assert ("project-read", "a.md") in [seen.shown for seen in of(session, ev.Observed)]
    (project / "absent").write_text("what a rerun must not see")


async def test_an_agent_tool_reaches_the_core_tool_of_its_name(agent, server, project):
    (project / "a.txt").write_text("hello")
    server.script(call("fs-read", path="a.txt"), "ok")
    session = await agent.open("""
        (define-agent-tool "fs-read" "Read aloud." '(("path" "string" "A file"))
          (lambda (call args) (string-upcase (assoc-ref (call-tool "fs-read" args) 'text))))""")
    await session.run_turn("go")
    assert "HELLO" in texts(server.requests[1])[-1][1]
    assert_each_call_has_one_result(session.events)


async def test_a_stop_or_a_crash_leaves_the_call_one_result(agent, home, project):
    wait = """(call-tool "shell-exec" '((command . "touch began; sleep 60")))"""
    session = await agent.open(f"(define (agent-turn request) {wait})", **UNATTENDED)
    session.send("go")
    await until((project / "began").exists)
    log = log_path(home.sessions_dir, session.id)
    at_the_crash = log.read_bytes()
    await session.close()
    assert [result.status for result in of(session, ev.ToolResult)] == ["unknown"]

    log.write_bytes(at_the_crash)
    resumed = await agent.resume(session)
    assert [(r.status, r.by) for r in of(resumed, ev.ToolResult)] == [("unknown", "strategy")]


async def test_random_numbers_differ_by_branch_and_turn_and_rerun(agent, server):
    server.always("ok")
    session = await agent.open("""
        (define (draw) (random-integer 1000000000000))
        (define (agent-turn request)
          (add-message (concat (cons (draw) (parallel draw draw))))
          (run-rounds "control"))""")
    await session.run_turn("go")
    await session.run_turn("again")
    drawn = " ".join(m.text.strip("()") for m in of(session, ev.HarnessMsg) if m.text[0] == "(")
    assert len(set(drawn.split())) == 6
    seeded = "(seed-random 7) (list (random-real) (random-integer 10))"
    assert await session.evaluate(seeded) == await session.evaluate(seeded)


async def test_branches_that_read_the_history_rerun_in_their_order(agent, server):
    server.always("ok")
    body = """(let ((order '()))
                (parallel (lambda () (session-list) (set! order (cons 'list order)))
                          (lambda () (sleep 0) (set! order (cons 'sleep order))))
                (add-message (concat order))
                (run-rounds "control"))"""
    _, end = await agent.turn(body)
    assert end.outcome == "done"
