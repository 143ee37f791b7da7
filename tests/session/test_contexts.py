import pytest

from nodwyn.log import events as ev
from nodwyn.session.session import Options, Session
from nodwyn.workbench.fork import fork
from tests.support.harness import of, texts
from tests.support.scripted import call, reply

ASK = call("fs-read", path="a.txt")
FIRST_CALL = "(car (assoc-ref (model-turn) 'tool-calls))"


def said(request):
    return [text for role, text in texts(request) if role != "system"]


async def turns(agent, *bodies):
    """Turn N has the message "N", and runs the Nth body."""
    clauses = " ".join(f'((equal? request "{n}") {body})' for n, body in enumerate(bodies))
    session = await agent.open(f"(define (agent-turn request) (cond {clauses}))")
    ends = [await session.run_turn(str(n)) for n in range(len(bodies))]
    assert [end.error for end in ends if end.error and "planned" not in end.error] == []
    return session


async def test_a_narrowed_window_is_only_what_follows_until_the_next_message(agent, server):
    server.script("inside", "outside")
    session = await turns(
        agent, '(narrow-context "Be brief.") (add-message "task") (model-turn)', "(model-turn)"
    )
    assert texts(server.requests[0]) == [("system", "Be brief."), ("user", "task")]
    assert said(server.requests[1]) == ["0\n\ntask", "inside", "1"]
    assert texts(server.requests[1])[0] == ("system", of(session, ev.SessionPrompt)[0].system)
    assert len(of(session, ev.ContextNarrow)) == 1


async def test_widening_shows_what_happened_while_narrowed(agent, server):
    server.script("one", "two", "three")
    await agent.turn("""(narrow-context "a") (add-message "A") (model-turn)
                        (narrow-context "b") (add-message "B") (model-turn)
                        (widen) (add-message "C") (model-turn)""")
    assert said(server.requests[2]) == ["go\n\nA", "one", "B", "two", "C"]


async def test_a_folded_span_leaves_the_window_and_stays_in_the_log(agent, server):
    server.script("outer", "secret", "outer again", "root")
    session, _ = await agent.turn("""
        (define handle (narrow-context "a")) (add-message "A") (model-turn)
        (narrow-context "b") (add-message "B") (model-turn) (fold-context)
        (add-message "A2") (model-turn)
        (narrow-context "c") (fold-context handle) (model-turn)""")
    assert said(server.requests[2]) == ["A", "outer", "A2"]
    assert said(server.requests[3]) == ["go"]
    assert "secret" in [event.content for event in of(session, ev.LlmResp)]


async def test_calls_wait_for_the_fold_and_the_new_context_starts_with_none(agent, server):
    server.script(ASK, "found it", "done")
    await agent.turn(f"""
        (define call {FIRST_CALL})
        (narrow-context "helper") (add-message "look")
        (let ((answer (assoc-ref (model-turn) 'content)))
          (fold-context) (answer-call call answer) (model-turn))""")
    assert said(server.requests[1]) == ["look"]
    assert texts(server.requests[2])[-1] == ("tool", "found it")


@pytest.mark.parametrize("ending", ["#t", '(error "planned")'])
async def test_a_turn_that_ends_over_waiting_calls_folds_and_answers_them(agent, server, ending):
    server.script(ASK, ASK, "later")
    first = f'(model-turn) (narrow-context "h") (add-message "hidden") (model-turn) {ending}'
    session = await turns(agent, first, "(model-turn)")
    roles, sent = zip(*texts(server.requests[2]), strict=True)
    assert roles == ("system", "user", "assistant", "tool", "assistant", "user")
    assert sent[3].startswith("stopped part of the way")
    assert "hidden" not in "".join(sent)
    assert [result.status for result in of(session, ev.ToolResult)] == ["skipped", "unknown"]


LASTING = """(narrow-context "other" "note" '((lasting . #t))) (add-message "from here")"""


async def test_a_lasting_narrowing_starts_the_conversation_under_the_sessions_prompt(agent, server):
    server.script("a", "b")
    session = await turns(agent, LASTING, "(model-turn)", "(widen) (model-turn)")
    system = of(session, ev.SessionPrompt)[0].system
    assert texts(server.requests[0]) == [("system", system), ("user", "from here\n\n1")]
    assert said(server.requests[1]) == ["from here\n\n1", "a", "2"]
    assert of(session, ev.ContextNarrow)[0].lasting


@pytest.mark.parametrize(
    ("body", "window"),
    [
        (f"{LASTING} (fold-context)", "0\n\n1"),
        (f"{LASTING} (widen)", "0\n\nfrom here\n\n1"),
        (f'(narrow-context "passing") {LASTING}', "0\n\nfrom here\n\n1"),
        (f"""(narrow-context "h" "h" '((folds . #t))) {LASTING}""", "0\n\n1"),
    ],
)
async def test_a_lasting_narrowing_ends_like_any_other_in_its_own_turn(agent, server, body, window):
    server.script("a")
    await turns(agent, body, "(model-turn)")
    assert said(server.requests[0]) == [window]


async def test_results_stand_in_call_order_whichever_branch_finished_first(agent, server):
    server.script(reply(calls=[ASK, ASK]), "done")
    await agent.turn("""
        (define calls (assoc-ref (model-turn) 'tool-calls))
        (define second-done #f)
        (parallel (lambda () (let wait () (unless second-done (sleep 0.001) (wait)))
                             (answer-call (first calls) "first"))
                  (lambda () (answer-call (second calls) "second") (set! second-done #t)))
        (model-turn)""")
    assert said(server.requests[1])[-2:] == ["first", "second"]


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("(fold-context)", "has no context open"),
        ("(fold-context 999)", "no context 999"),
        ('(model-turn) (add-message "x")', "run-calls, skip-tools or answer-call"),
        ("(model-turn) (model-turn)", "has no result yet"),
        ('(model-turn) (narrow-context "x") (widen)', "answer it first"),
        ("(parallel (lambda () (model-turn)))", "a context of its own"),
        ("(parallel (lambda () (widen)))", "use fold-context"),
        ('(narrow-context "x") (parallel (lambda () (fold-context)))', "this branch has no"),
        (f'(define c {FIRST_CALL}) (answer-call c "a") (answer-call c "b")', "runs once"),
        (f"(define c {FIRST_CALL}) (run-tools (list c c))", "runs once"),
        ("""(run-tools '(((id . "x") (name . "fs-read") (args . "{}"))))""", "no model made"),
        ("""(narrow-context "x" "y" '((lastin . #t)))""", "did you mean lasting"),
        ("""(model-turn "control" '((tools "fs-raed")))""", "did you mean fs-read"),
        ("(add-message 7)", "text: expected a string"),
        ("(add-message)", "use (add-message text [origin])"),
        ('(let loop () (narrow-context "x") (loop))', "end some with fold-context"),
        ("(end-turn)", "by returning"),
    ],
)
async def test_misuse_says_what_to_do(agent, server, body, advice):
    server.script(ASK)
    _, end = await agent.turn(body)
    assert (end.outcome, end.error_kind) == ("error", "usage")
    assert advice in end.error


async def test_a_lasting_context_that_a_crash_left_half_made_loses_nothing(agent, server, home):
    body = """(narrow-context #f "note" '((lasting . #t) (messages "kept" "the note")))"""
    session = await turns(agent, body, "#t")
    server.always("ok")
    first, second = of(session, ev.HarnessMsg)
    for cut, window in [(first, ["0"]), (second, ["kept\n\nthe note"])]:
        copy = await Session.resume(agent.services, fork(home, session.id, cut.seq), Options())
        await copy.evaluate("(model-turn)")
        await copy.close()
        assert said(server.requests[-1]) == window


async def test_the_transcript_has_messages_replies_and_results_but_no_command(agent, server):
    server.script(reply("Looking.", [ASK]))
    session = await agent.open()
    await session.run_turn("/help")
    await session.evaluate(f'(add-message "go") (answer-call {FIRST_CALL} "found")')
    show = "(map (lambda (item) (map cdr (take item 2))) (context-transcript {}))".format
    last = r'("assistant" "Looking.\nfs-read {\"path\": \"a.txt\"}") ("tool" "found")'
    assert await session.evaluate(show("")) == f'(("user" "go") {last})'
    assert await session.evaluate(show(1)) == f"({last})"
