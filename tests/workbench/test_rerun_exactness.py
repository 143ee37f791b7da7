"""Awkward recordings: each reruns as the same, and a changed strategy is still found out."""

import threading

import pytest

from nodwyn.interpreter.sources import Source
from nodwyn.log import events as ev
from nodwyn.log.store import blobs_dir
from nodwyn.workbench.rerun.runner import recorded_files, rerun
from tests.support.harness import of, until
from tests.support.scripted import ScriptedServer, call, error, reply

NEVER = reply("never", hold=threading.Event())
ASK = """(define (ask task . model) (with-folded-context ("You help." "helper")
           (add-message task) (assoc-ref (model-turn (optional-arg model 0 #f) '((tools . #f)))
                                         'content)))"""


def loop(body):
    return f"{ASK} (define (agent-turn request) {body})"


@pytest.fixture
def verdict(home):
    async def of_rerun(session, old=None, new=None):
        """With OLD replaced by NEW in the recorded strategy, which must itself be the same."""

        def changed(strategy):
            return [Source(f.name, f.text.replace(old, new)) for f in recorded_files(strategy)]

        blobs = blobs_dir(home.sessions_dir, session.id)
        found = await rerun(home, session.events, blobs, recorded_files)
        assert found.difference is None, str(found)
        return str(await rerun(home, session.events, blobs, changed) if old else found)

    return of_rerun


async def stop_when(session, condition, text="go"):
    session.send(text)
    await until(condition)
    session.abort()
    await session.idle()


async def test_the_same_body_for_another_server_differs(agent, server, configure, verdict):
    with ScriptedServer() as far:
        table = f'provider="openai"\nurl="{far.url}"\nmodel="scripted"\nnum_ctx=32768'
        configure(f"[models.far]\n{table}")
        server.script("ok")
        session = await agent.open(loop('(ask "a" "control")'))
        await session.run_turn("go")
        assert far.url in await verdict(session, '"control"', '"far"')


async def test_requests_in_another_order_differ_unless_they_became_branches(agent, server, verdict):
    server.always("ok")
    session = await agent.open(loop(both := '(ask "one") (ask "two")'))
    await session.run_turn("go")
    assert "-  one\n+  two" in await verdict(session, both, '(ask "two") (ask "one")')
    side_by_side = '(parallel (lambda () (ask "two")) (lambda () (ask "one")))'
    assert await verdict(session, both, side_by_side) == "same (2 requests)"


async def test_branches_that_ask_alike_each_get_their_own_reply(agent, server, verdict):
    server.script("first", "second", "ok")
    session = await agent.open(
        loop("""(define asked #f)
          (ask (string-join (parallel
            (lambda () (let wait () (unless asked (sleep 0.001) (wait))) (ask "same"))
            (lambda () (let ((answer (ask "same"))) (set! asked #t) answer)))))""")
    )
    await session.run_turn("go")
    assert b"second first" in server.requests[-1].body
    assert await verdict(session, "(unless asked", "(unless #t") == "same (3 requests)"


async def test_a_change_to_a_helper_that_was_stopped_is_found(agent, server, verdict):
    server.always(NEVER)
    session = await agent.open(loop('(parallel (lambda () (ask "a")) (lambda () (ask "b")))'))
    await stop_when(session, lambda: len(server.requests) == 2)
    assert "-  b\n+  c" in await verdict(session, '"b"', '"c"')


async def test_a_branch_stopped_in_a_wait_takes_no_request_of_its_twin(agent, server, verdict):
    server.script("ok", NEVER)
    twin = '(lambda () (ask-user "Go?") (ask "same") (ask "more"))'
    session = await agent.open(loop(f"(parallel {twin} {twin})"))
    session.send("go")
    await until(lambda: of(session, ev.Confirm))
    session.answer(of(session, ev.Confirm)[0].seq, "yes")
    await until(lambda: len(server.requests) == 2)
    session.abort()
    await session.idle()
    assert await verdict(session) == "same (2 requests)"


async def test_a_change_to_a_branch_that_lost_a_race_is_found(agent, server, verdict):
    lost = threading.Event()

    def answer(request):
        if b"slow" in request.body:
            lost.set()
            return NEVER
        return reply("won", hold=lost)

    server.always(answer)
    race = '(parallel (lambda () (raise (ask "fast"))) (lambda () (raise (ask "slow"))))'
    session = await agent.open(loop(f"(guard (won ((string? won) won)) {race})"))
    assert (await session.run_turn("go")).answer == "won"
    assert "+  slower" in await verdict(session, '"slow"', '"slower"')


async def test_a_timer_that_never_rang_does_not_ring_in_the_rerun(agent, server, verdict):
    server.always("in time")
    race = '(parallel (lambda () (sleep 600) (raise "late")) (lambda () (raise (ask "a"))))'
    session = await agent.open(loop(f"(ask (guard (first ((string? first) first)) {race}))"))
    await session.run_turn("go")
    assert await verdict(session) == "same (2 requests)"


async def test_a_stop_does_not_hide_a_changed_prompt(agent, server, verdict):
    server.script("planned", NEVER, "done")
    body = '(if (equal? request "go") (ask (ask "plan")) (model-turn))'
    session = await agent.open(f'(define system-prompt "Be brief.") {loop(body)}')
    await stop_when(session, lambda: len(server.requests) == 2)
    await session.run_turn("again")
    assert "+  Be bold." in await verdict(session, "brief", "bold")


async def test_a_stop_does_not_make_the_prompt_anew(agent, server, verdict):
    server.script("ok", NEVER, "ok")
    session = await agent.open(
        "(define n 0) (define (system-prompt) (set! n (+ n 1)) (number->string n))"
    )
    await session.run_turn("one")
    await stop_when(session, lambda: len(server.requests) == 2)
    await session.run_turn("three")
    assert await verdict(session) == "same (3 requests)"


@pytest.mark.parametrize("word", ["Found.", "Go on."])
async def test_a_limit_does_not_hide_what_came_just_before_it(
    agent, server, configure, verdict, word
):
    configure("[limits]\nrequests = 1")
    server.script(call("fs-search"), "done")
    session, end = await agent.turn("""
        (for-each (lambda (call) (answer-call call "Found.") (add-message "Go on.") (model-turn))
                  (reply-calls (model-turn)))""")
    assert end.outcome == "limit"
    await session.run_turn("again")
    assert word in await verdict(session, word, "Other.")


async def test_what_was_queued_behind_a_limit_runs_once(agent, server, configure, verdict):
    configure("[limits]\nrequests = 1")
    server.script(call("fs-search"), "two", "three")
    session = await agent.open()
    session.send("one")
    await session.set_model(ev.Choice(effort="high"))
    session.send("two")
    await session.idle()
    await session.run_turn("three")
    assert await verdict(session) == "same (3 requests)"


async def test_a_strategy_that_would_now_retry_differs(agent, server, verdict):
    server.script(error(503))
    session, _ = await agent.turn("(guard (e (#t #f)) (model-turn #f '((retry . #f))))")
    assert "asks control" in await verdict(session, "(retry . #f)", "")


async def test_an_agent_tool_may_take_the_name_of_a_core_tool(agent, server, verdict):
    server.script("ok")
    session = await agent.open("""(define-agent-tool "fs-write" "No." '() (lambda _ "no"))""")
    await session.run_turn("go")
    assert await verdict(session) == "same (1 request)"


async def test_each_turn_stepped_by_hand_sees_its_own_time(agent, server, verdict):
    server.always("ok")
    session = await agent.open()
    step = "(add-message (number->string (current-second))) (model-turn)"
    await session.evaluate(f"{step} (end-turn) {step}")
    assert await verdict(session) == "same (2 requests)"


@pytest.mark.parametrize("step", ["(sleep 0.01)", "(session-requests)", "#t"])
async def test_an_endless_loop_that_was_stopped_is_stopped_again(
    agent, server, verdict, monkeypatch, step
):
    monkeypatch.setattr("nodwyn.journal.budget.MAX_IDLE_HOST_CALLS", 10**12)
    monkeypatch.setattr("nodwyn.workbench.rerun.runner.SPIN_SECONDS", 0.2)
    server.always("ok")
    spin = f'(when (equal? request "go") (log-note "on") (let spin () {step} (spin)))'
    session = await agent.open(loop(f"(model-turn) {spin}"))
    await stop_when(session, lambda: of(session, ev.Note))
    await session.run_turn("again")
    assert await verdict(session) == "same (2 requests)"


@pytest.mark.parametrize("after", [ev.LlmResp, ev.HarnessMsg, ev.Note])
async def test_a_strategy_is_stopped_where_it_was_so_that_its_variables_are_the_same(
    agent, server, verdict, after
):
    server.always("ok")
    session = await agent.open("""
        (define reached "nothing")
        (define (agent-turn request)
          (add-message reached) (model-turn) (set! reached "a reply")
          (add-message "noted") (set! reached "a message")
          (log-note "noted") (set! reached "a note"))""")
    leave = session.listen(lambda e: server.requests and isinstance(e, after) and session.abort())
    assert (await session.run_turn("go")).outcome == "stopped"
    leave()
    await session.run_turn("again")
    assert await verdict(session) == "same (2 requests)"


async def test_a_changed_strategy_is_told_the_helpers_in_any_turn(
    agent, server, configure, verdict
):
    configure(f'[models.aide]\nprovider="openai"\nurl="{server.url}"\nmodel="a"\nnum_ctx=9999')
    server.always("ok")
    session = await agent.open(loop('(ask "aide")'), delegates=["aide"])
    await session.run_turn("one")
    await session.run_turn("two")
    assert await verdict(session, '"aide"', "(car (delegate-models))") == "same (2 requests)"
