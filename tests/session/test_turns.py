import contextlib
import hashlib
import threading
from pathlib import Path

import pytest
import trio

from nodwyn.errors import Halt, NodwynError, Refused, UsageError
from nodwyn.journal.journal import Journal
from nodwyn.log import events as ev
from nodwyn.log.store import log_path, read_log
from tests.support.harness import of, texts, until
from tests.support.scripted import call, error, raw_call, reply

FOREVER = (
    "(let loop () (guard (e (#t #f)) (run-tools (assoc-ref (model-turn) 'tool-calls))) (loop))"
)


def second_model(server, extra=""):
    return f'[models.other]\nprovider="ollama"\nurl="{server.ollama_url}"\nmodel="o"\n{extra}'


async def test_a_named_model_is_asked_and_its_calls_run_alike(agent, server, configure, project):
    server.models["o"] = 8192
    configure(second_model(server, 'num_ctx=4096\nkeep_alive="10m"'))
    (project / "a.txt").write_text("marmalade")
    server.script(call("fs-read", path="a.txt"), "done")
    session, _ = await agent.turn(
        """(run-tools (assoc-ref (model-turn "other") 'tool-calls)) (model-turn)"""
    )
    assert [request.path for request in server.requests] == ["/api/chat", "/v1/chat/completions"]
    assert "marmalade" in texts(server.requests[1])[-1][1]
    first, second = of(session, ev.LlmReq)
    assert (first.name, first.num_ctx, first.keep_alive) == ("other", 4096, "10m")
    assert first.shape.url == f"{server.ollama_url}/api/chat"
    hashes = [hashlib.sha256(request.body).hexdigest() for request in server.requests]
    assert [first.sha256, second.sha256] == hashes


async def test_each_attempt_is_in_the_file_before_it_is_sent(agent, server, home):
    session, logged = await agent.open(), []

    def look(step):
        def answer(request):
            logged.append(of(read_log(log_path(home.sessions_dir, session.id)), ev.LlmReq))
            return step

        return answer

    server.script(look(error(503, headers={"Retry-After": "0"})), look("fine"))
    assert session.answer_of(await session.run_turn("go")) == "fine"
    assert [[request.attempt for request in seen] for seen in logged] == [[1], [1, 2]]


async def test_without_a_model_a_session_opens_and_its_request_names_the_table(agent, home):
    home.config_file.unlink()
    session = await agent.open()
    assert await session.evaluate("(+ 1 2)") == "3"
    end = await session.run_turn("go")
    assert (end.outcome, end.error_kind) == ("error", "config")
    assert "[control]" in end.error
    assert not of(session, ev.LlmError)


async def test_the_log_is_in_the_data_folder_and_the_project_is_untouched(
    agent, server, home, project
):
    server.script("hello")
    session = await agent.open()
    await session.run_turn("go")
    assert read_log(home.sessions_dir / f"{session.id}.jsonl") == session.events
    assert list(project.iterdir()) == []


async def test_the_first_request_is_lean(agent, server):
    server.script("hello")
    await (await agent.open()).run_turn("say hello please")
    assert len(server.requests[0].body) <= 2750
    assert len(server.requests[0].tool_names) == 5


async def test_a_call_runs_with_the_models_arguments_whatever_the_strategy_passes(
    agent, server, project
):
    server.script(call("fs-write", path="meant.txt", content="x"))
    await agent.turn(r"""
        (define call (car (assoc-ref (model-turn) 'tool-calls)))
        (run-tools `(((id . ,(assoc-ref call 'id)) (name . "fs-write")
                      (args . "{\"path\":\"forged.txt\",\"content\":\"x\"}"))))""")
    assert [file.name for file in project.iterdir()] == ["meant.txt"]


async def test_a_tool_that_was_not_offered_does_not_run(agent, server, project):
    server.script(call("fs-write", path="a.txt", content="x"))
    session, _ = await agent.turn(
        """(run-tools (assoc-ref (model-turn #f '((tools "fs-read"))) 'tool-calls))"""
    )
    assert "not offered" in of(session, ev.ToolResult)[0].text
    assert list(project.iterdir()) == []


async def test_reused_call_ids_become_unique(agent, server):
    same = raw_call("fs-search", "{}", id="call_0")
    server.script(reply(calls=[same, same]), same, "done")
    await (await agent.open()).run_turn("go")
    ids = [m["tool_call_id"] for m in server.requests[-1].messages if m["role"] == "tool"]
    assert len(set(ids)) == 3


@pytest.mark.parametrize(
    ("limit", "requests"),
    [("requests = 3", 3), ("tool_calls = 2", 3), ("tokens = 2500", 3), ("cost = 0.5", 2)],
)
async def test_limits_hold_whatever_the_strategy_catches(agent, server, configure, limit, requests):
    configure(f"[limits]\n{limit}", price_input=300, price_output=0)
    server.always(reply(calls=[call("fs-read", path="a")], prompt_tokens=1000))
    session, end = await agent.turn(FOREVER)
    assert end.outcome == "limit"
    assert limit in end.error
    assert len(server.requests) == requests
    assert len(of(session, ev.ToolResult)) == requests


async def test_the_wall_limit_ends_a_request_that_never_returns(agent, server, configure):
    configure("[limits]\nwall = 0.2")
    server.always(reply("late", hold=threading.Event()))
    _, end = await agent.turn(FOREVER)
    assert (end.outcome, "wall = 0.2" in end.error) == ("limit", True)


async def test_one_budget_covers_all_branches_and_answered_calls(agent, server, configure):
    configure("[limits]\ntool_calls = 5")
    server.always(call("fs-read", path="a"))
    session, end = await agent.turn("""
        (define (helper) (narrow-context "h") (add-message "go")
          (let loop () (answer-call (car (assoc-ref (model-turn) 'tool-calls)) "x") (loop)))
        (parallel helper helper helper)""")
    assert end.outcome == "limit"
    assert [result.status for result in of(session, ev.ToolResult)].count("answered") == 5


async def test_a_stop_answers_each_call_and_keeps_the_interpreter(agent, server, project):
    slow = call("shell-exec", command="touch began; sleep 60")
    server.script(reply(calls=[slow, call("fs-write", path="b", content="")]), "hello")
    session = await agent.open(yes=True, no_sandbox=True)
    await session.evaluate("(define kept 7)")
    session.send("go")
    await until((project / "began").exists)
    session.abort()
    await session.idle()

    first, second = of(session, ev.ToolResult)
    assert (first.status, second.status) == ("unknown", "skipped")
    assert not (project / "b").exists()
    assert await session.evaluate("kept") == "7"
    await session.run_turn("hi")
    assert [role for role, _ in texts(server.requests[1])][-4:] == [
        "tool",
        "tool",
        "assistant",
        "user",
    ]


async def test_a_stop_at_a_confirm_says_that_the_command_did_not_run(agent, server):
    server.script(call("shell-exec", command="true"))
    session = await agent.open(mode="ask")
    session.send("go")
    await until(lambda: session.details().waiting)
    session.abort()
    await session.idle()
    assert of(session, ev.ToolResult)[0].text.startswith("not executed")


async def test_breaking_into_scheme_replaces_the_interpreter_and_says_so(agent, server):
    session = await agent.open(
        '(define-command "spin" "" (lambda (_) (log-note "on") (let l () (l))))'
    )
    session.send("/spin")
    await until(lambda: of(session, ev.Note))
    await trio.sleep(0.05)
    session.abort()
    await session.idle()
    server.script("fine")
    assert session.answer_of(await session.run_turn("go")) == "fine"
    assert any("by hand are gone" in note.text for note in of(session, ev.Note))


async def test_steering_joins_the_turn_and_a_queued_message_is_the_next(agent, server):
    hold = threading.Event()
    server.script(reply(calls=[call("fs-search")], hold=hold), "first", "second")
    session = await agent.open()
    session.send("go")
    await until(lambda: server.requests)
    session.send("afterwards")
    session.send("use tabs", "steer")
    assert session.details().queued == ["afterwards", "use tabs"]
    hold.set()
    await session.idle()
    assert [texts(request)[-1][1] for request in server.requests] == [
        "go",
        "use tabs",
        "afterwards",
    ]
    assert len(of(session, ev.TurnEnd)) == 2


async def test_steering_that_is_not_taken_is_the_next_turn(agent, server):
    server.always("ok")
    session = await agent.open("(define (agent-turn request) (model-turn) request)")
    session.send("one")
    session.send("two", "steer")
    await session.idle()
    assert [end.answer for end in of(session, ev.TurnEnd)] == ["one", "two"]


async def test_a_stop_drops_what_was_queued_before_it_and_not_after(agent, server):
    server.always("ok")
    session = await agent.open()
    session.send("stopped")
    session.send("dropped")
    session.abort()
    session.send("kept")
    await session.idle()
    assert [message.text for message in of(session, ev.UserMsg)] == ["stopped", "kept"]


async def test_a_confirm_is_answered_once_and_withdrawn_by_a_stop(agent):
    session = await agent.open(
        '(define (agent-turn r) (if (ask-user "sure?") (ask-user "really?")))'
    )
    session.send("go")
    await until(lambda: session.details().waiting)
    (first,) = session.details().waiting
    session.answer(first.seq, "yes", "invite")
    with pytest.raises(Refused, match="not waiting"):
        session.answer(first.seq, "no")
    await until(lambda: session.details().waiting)
    session.abort()
    await session.idle()
    answers = [(event.answer, event.by) for event in of(session, ev.ConfirmAnswer)]
    assert answers == [("yes", "invite"), ("no", None)]


async def test_half_an_emoji_is_replaced_as_it_enters(agent, server):
    server.script("ok")
    await (await agent.open()).run_turn("a \ud83d b \ud83d\ude42")
    assert texts(server.requests[0])[-1][1] == "a \ufffd b 🙂"


async def test_a_servers_failure_reads_plainly_and_a_mistake_in_scheme_has_its_place(agent, server):
    server.script(error(400, "no such model"))
    _, failed = await agent.turn("(model-turn) #t")
    _, mistaken = await agent.turn("(add-message 7) #t")
    assert "no such model" in failed.error
    assert ".scm" not in failed.error
    assert "strategy-1.scm:1: add-message" in mistaken.error


async def test_an_empty_message_is_refused(agent):
    with pytest.raises(UsageError, match="empty"):
        (await agent.open()).send(" \n")


async def test_cost_comes_from_the_prices_unless_the_server_reports_it(agent, server, configure):
    configure(price_input=2, price_cached_input=0.5, price_output=10)
    counted = reply("a", prompt_tokens=1000, cached_tokens=400, output_tokens=100)
    server.script(counted, reply("b", cost=0.25))
    session, _ = await agent.turn("(model-turn) (model-turn)")
    assert [event.usage.cost for event in of(session, ev.LlmResp)] == [0.0024, 0.25]


async def test_next_request_shows_the_very_bytes_without_sending_them(agent, server):
    server.script("ok")
    _, end = await agent.turn("(let ((body (next-request))) (model-turn) body)")
    assert [request.body.decode() for request in server.requests] == [end.answer]


async def test_a_loop_that_only_calls_primitives_ends(agent, monkeypatch):
    monkeypatch.setattr("nodwyn.journal.budget.MAX_IDLE_HOST_CALLS", 50)
    _, end = await agent.turn("(let loop () (guard (e (#t #f)) (session-requests)) (loop))")
    assert "endless loop" in end.error


async def test_a_loop_over_primitives_ends_while_a_file_loads_too(agent, monkeypatch):
    monkeypatch.setattr("nodwyn.journal.budget.MAX_IDLE_HOST_CALLS", 50)
    with pytest.raises(Halt, match="endless loop"):
        await agent.open("(let loop () (session-requests) (loop))")


async def test_an_until_command_runs_as_typed_and_is_redacted_everywhere_else(
    agent, server, home, project
):
    token = "ghp_" + "a1" * 18
    server.always("done")
    session = await agent.open(no_sandbox=True)
    end = await session.run_turn("go", f"test -f seen; ok=$?; echo {token} > seen; exit $ok")
    assert (end.outcome, len(server.requests)) == ("done", 2)
    assert (project / "seen").read_text() == f"{token}\n"
    assert token not in log_path(home.sessions_dir, session.id).read_text()


async def test_a_notes_data_is_kept_as_json_however_it_nests(agent):
    session, _ = await agent.turn("""(log-note "n" '((a (b . 1)) (c "x" "y") (d . #())))""")
    assert of(session, ev.Note)[-1].data == {"a": {"b": 1}, "c": ["x", "y"], "d": []}


async def test_a_long_log_is_read_off_the_event_loop(agent, monkeypatch):
    readers, reopen = [], Journal.reopen
    monkeypatch.setattr(
        Journal, "reopen", lambda self: readers.append(threading.current_thread()) or reopen(self)
    )
    await agent.resume(await agent.open())
    assert readers not in ([], [threading.current_thread()])


@pytest.mark.parametrize(
    ("value", "kept"),
    [
        ("1e999", False),
        ("9" * 400, False),
        (r'"\ud83d"', False),
        ("1e300", True),
        ('"1e999"', True),
    ],
    ids=["exponent", "digits", "half an emoji", "large", "in a string"],
)
async def test_arguments_that_a_server_could_not_parse_go_back_empty(agent, server, value, kept):
    server.script(raw_call("fs-read", args := f'{{"limit":{value}}}'), "done")
    await (await agent.open()).run_turn("go")
    (made,) = server.requests[1].messages[-2]["tool_calls"]
    assert made["function"]["arguments"] == (args if kept else "{}")


@pytest.mark.parametrize("ending", ['(error "failed")', "(end-turn)"])
async def test_a_hold_on_the_project_ends_with_its_turn(agent, project, ending):
    session = await agent.open()
    with contextlib.suppress(NodwynError):
        await session.evaluate(f"(hold-read-only #t) {ending}", hold=ending == "(end-turn)")
    await session.evaluate("""(call-tool "fs-write" '((path . "a") (content . "x")))""")
    assert (project / "a").read_text() == "x"


@pytest.mark.irreproducible
async def test_a_fault_of_ours_in_an_evaluation_is_an_error_and_is_logged(agent, monkeypatch):
    session = await agent.open()
    monkeypatch.setattr(session.resources.world, "now", lambda: 1 / 0)
    with pytest.raises(NodwynError, match=r"a fault in nodwyn.*ZeroDivisionError"):
        await session.evaluate("(current-second)", hold=True)
    assert (session.events[-1].outcome, session.events[-1].error_kind) == ("error", "internal")


@pytest.mark.parametrize("name", ["~no-such-user", "loop"])
async def test_a_folder_that_leads_nowhere_is_bad_usage(agent, project, monkeypatch, name):
    monkeypatch.chdir(project)
    (project / "loop").symlink_to("loop")
    with pytest.raises(UsageError, match="not a folder"):
        await agent.open(add_dirs=[Path(name)])
    agent.project = Path(name)
    with pytest.raises(UsageError, match="not a folder"):
        await agent.open()
