"""Many sessions and many clients in one daemon. Every model here is scripted."""

import threading
import weakref

import pytest
import trio

from nodwyn.daemon import hub as hub_module
from nodwyn.daemon import outbox
from nodwyn.daemon.client import connect
from nodwyn.errors import NodwynError, Refused, UsageError
from nodwyn.log import events as ev
from nodwyn.log.store import LogFile, encode
from tests.support.daemon import Task, eventually, request, wire_to
from tests.support.scripted import call, reply

pytestmark = pytest.mark.usefixtures("models")

SPIN = "(let spin () (spin))"


def logged_only(items):
    return [item for item in items if isinstance(item, ev.Event)]


async def add_notes(task, count, text):
    await task.call("session.close")
    start = len(task.logged()) + 1
    with task.file.open("ab") as file:
        file.writelines(encode(ev.Note(text, seq=n)) + b"\n" for n in range(start, start + count))


async def test_a_subscriber_gets_each_event_once_with_live_text_in_place(open_task, server):
    server.script("a reply that streams in several pieces")
    task = await open_task()
    await task.say("hello")
    assert logged_only(task.seen) == task.logged()
    asked, answered = (task.seen.index(task.logged(kind)[0]) for kind in (ev.LlmReq, ev.LlmResp))
    live = [item.text for item in task.seen[asked:answered] if isinstance(item, ev.Live)]
    assert "".join(live) == "a reply that streams in several pieces"


async def test_work_goes_on_and_a_returning_client_gets_what_it_missed(hub, home, project, server):
    release = threading.Event()
    server.script(reply("done alone", hold=release))
    async with connect(home) as first:
        task = await Task.open(first, home, project)
        await task.call("session.send", text="work")
        last_seen = (await task.next(ev.LlmReq)).seq
    release.set()
    await eventually(lambda: task.logged(ev.TurnEnd))

    async with connect(home) as task.client:
        caught_up = await task.call("session.subscribe", after=last_seen)
        assert (await task.next(ev.TurnEnd)).seq == caught_up["seq"]
        await task.say("more")
    assert logged_only(task.seen) == task.logged()


async def test_a_client_that_joins_mid_reply_gets_the_text_so_far(open_task, home, server):
    pause = threading.Event()
    server.script(reply("first part, then the second", pause=pause))
    task = await open_task()
    await task.call("session.send", text="hello")
    await task.next(ev.Live)
    async with connect(home) as client:
        late = Task(client, home, task.opened)
        await late.call("session.subscribe")
        pause.set()
        await late.next(ev.TurnEnd)
    live = [item.text for item in late.seen if isinstance(item, ev.Live)]
    assert "".join(live) == "first part, then the second"


async def test_a_client_that_joins_after_a_reply_was_cut_gets_its_text_once(
    open_task, home, server
):
    server.script(reply("first part, and no second", pause=threading.Event()))
    task = await open_task()
    # The failing branch cuts the other's reply, and the turn stays open.
    source = """(guard (e (#t #f))
                  (parallel (lambda () (sub-agent "s" "t" '()))
                            (lambda () (ask-about-plan "wait") (error "stop"))))"""
    async with trio.open_nursery() as nursery:
        nursery.start_soon(lambda: task.call("session.eval", source=source, hold=True))
        await task.next(ev.Live)
        await eventually(lambda: task.logged(ev.Confirm))
        await task.call("session.answer", confirm=task.logged(ev.Confirm)[0].seq, answer="no")
    (cut,) = task.logged(ev.LlmCut)
    assert cut.text.startswith("first") and not task.logged(ev.TurnEnd)
    async with connect(home) as client:
        late = Task(client, home, task.opened)
        await late.call("session.subscribe")
        await late.call("session.eval", source="1")
        await late.next(ev.TurnEnd)
    assert [item for item in late.seen if isinstance(item, ev.Live | ev.LlmCut)] == [cut]


async def test_any_watcher_answers_a_confirm_and_the_first_answer_counts(
    open_task, home, server, project
):
    server.script(call("fs-write", path=".nodwyn/a.txt", content="written"))
    task = await open_task()
    await task.call("session.send", text="write it")
    question = await task.next(ev.Confirm)
    async with connect(home) as client:
        (waiting,) = (await client.call("session.info", id=task.id))["waiting"]
        await client.call("session.answer", id=task.id, confirm=waiting["seq"], answer="yes")
    with pytest.raises(Refused, match="answered it already"):
        await task.call("session.answer", confirm=question.seq, answer="no")
    await task.next(ev.TurnEnd)
    assert (project / ".nodwyn/a.txt").read_text() == "written"
    assert (await task.call("session.undo"))["paths"] == [".nodwyn/a.txt"]


async def test_a_message_steers_a_turn_or_waits_for_it(open_task, server):
    release = threading.Event()
    server.script(reply(calls=[call("fs-search", glob="*")], hold=release))
    task = await open_task()
    assert await task.call("session.send", text="begin") == {"queued": False}
    await task.next(ev.LlmReq)
    await task.call("session.send", text="afterwards")
    await task.call("session.send", text="mind this", mode="steer")
    release.set()
    await task.next(ev.TurnEnd)
    await task.next(ev.TurnEnd)
    last_words = [request.messages[-1]["content"] for request in server.requests]
    assert last_words == ["begin", "mind this", "afterwards"]


async def test_an_unwatched_run_acts_unasked_until_its_command_passes(open_task, server, project):
    server.script("finished, I think", call("shell-exec", command="touch made"))
    task = await open_task()
    await task.call("run.start", text="make it", until="test -e made", no_sandbox=True)
    assert (await task.next(ev.TurnEnd)).outcome == "done"
    assert (project / "made").exists() and task.logged(ev.Confirm) == []


async def test_run_stop_stops_a_run_and_leaves_an_ordinary_turn(open_task, server):
    server.always(reply("never", hold=threading.Event()))
    task = await open_task()
    await task.call("run.start", text="go")
    await task.call("run.stop")
    assert (await task.next(ev.TurnEnd)).outcome == "stopped"

    await task.call("session.send", text="go")
    await task.call("run.stop")
    await task.next(ev.LlmReq)
    assert (await task.call("session.info"))["busy"]
    await task.call("session.abort")
    assert (await task.next(ev.TurnEnd)).outcome == "stopped"


async def test_one_sessions_endless_loop_or_error_never_stalls_another(open_task, home, nursery):
    spinning, failing = await open_task(), await open_task()
    stopped = trio.Event()

    async def spin():
        with pytest.raises(NodwynError, match="stopped"):
            await spinning.call("session.eval", source=f'(display "off") {SPIN}')
        stopped.set()

    nursery.start_soon(spin)
    await spinning.next(ev.Output)
    with pytest.raises(NodwynError, match="car"):
        await failing.call("session.eval", source="(car 1)")
    await (await open_task()).say("are you there?")
    assert (await spinning.call("session.info"))["busy"]
    await spinning.call("session.abort")
    await stopped.wait()
    assert (await spinning.call("session.eval", source="(+ 1 2)"))["value"] == "3"


async def test_a_strategy_that_never_finishes_loading_is_given_up(open_task, home, monkeypatch):
    monkeypatch.setattr(hub_module, "MAX_OPENING_SECONDS", 0.3)
    home.init_file.write_text(SPIN)
    with pytest.raises(Refused, match="endless loop"):
        await open_task()


async def test_reading_a_closed_session_takes_no_lock_and_writes_nothing(open_task, client, hub):
    task = await open_task(name="strong")
    await task.say("hello there")
    when_open = await task.call("session.info")
    await task.call("session.close")
    before = task.file.read_bytes()
    holder, *_ = LogFile.reopen(task.file)

    assert await client.call("session.info", id=task.id[:6]) == when_open
    await task.replays()
    assert (await task.call("session.subscribe"))["seq"] == when_open["seq"]
    for harmless in ("session.abort", "run.stop", "session.close", "session.commands"):
        assert not await task.call(harmless)
    (row,) = await client.call("session.list")
    assert (row["title"], row["open"]) == ("hello there", False)
    with pytest.raises(Refused, match="is open in process") as refusal:
        await task.call("session.send", text="mine now")
    holder.close()
    assert refusal.value.kind == "locked"
    assert task.file.read_bytes() == before and hub.sessions == {}


async def test_sending_resumes_a_session_and_its_subscribers_carry_on(open_task, server):
    task = await open_task()
    await task.say("one")
    await task.call("session.close")
    await task.say("two")
    assert logged_only(task.seen) == task.logged()
    assert [m["content"] for m in server.requests[1].messages[1::2]] == ["one", "two"]


async def test_clients_that_resume_at_once_share_one_session(open_task, client, project):
    task = await open_task()
    await task.say("one")
    await task.call("session.close")
    async with trio.open_nursery() as nursery:
        for _ in range(5):
            nursery.start_soon(lambda: client.call("session.resume", id="last", repo=project))
    assert len(task.logged(ev.SessionResume)) == 1


async def test_joining_without_yes_does_not_inherit_it(open_task, server):
    task = await open_task(yes=True)
    await task.call("session.resume")
    assert task.logged(ev.SessionResume) == []
    await task.call("session.resume", yes=False, mode="ask")
    server.script(call("shell-exec", command="true"))
    await task.call("session.send", text="write it")
    await task.next(ev.Confirm)
    with pytest.raises(Refused, match="different yes"):
        await task.call("session.resume", yes=True)
    assert (await task.call("session.resume", yes=False))["waiting"]


@pytest.mark.irreproducible
async def test_a_damaged_log_is_named_and_the_others_still_list(open_task, client):
    damaged, sound = await open_task(), await open_task()
    await damaged.call("session.close")
    damaged.file.write_bytes(b"\0" * 20 + b"\n" + damaged.file.read_bytes())
    for method in ("session.info", "session.resume", "session.subscribe"):
        with pytest.raises(NodwynError, match="jsonl:1: this line is damaged"):
            await damaged.call(method)
    rows = {row["id"]: row["damaged"] for row in await client.call("session.list")}
    assert rows == {damaged.id: True, sound.id: False}


async def test_a_deferred_session_is_listed_only_once_it_is_used(open_task, client):
    task = await open_task(deferred=True)
    assert "compact" in await task.call("session.commands")
    assert "model-turn" in await task.call("session.names")
    assert await client.call("session.list") == []
    await task.say("hello")
    assert len(await client.call("session.list")) == 1


async def test_a_deferred_session_that_was_never_used_leaves_with_its_client(hub, home, project):
    async with connect(home) as client:
        used, _ = [await Task.open(client, home, project, deferred=True) for _ in range(2)]
        await used.say("hello")
    await eventually(lambda: list(hub.sessions) == [used.id])


async def test_watchers_hear_when_a_session_works_waits_rests_and_closes(open_task, wire, server):
    async def row_becomes(**wanted):
        while not wanted.items() <= (await wire.receive())["params"]["rows"][0].items():
            pass

    await wire.ask(request(1, "sessions.watch"))
    task = await open_task(mode="ask")
    await row_becomes(id=task.id, open=True, busy=False)
    server.script(call("shell-exec", command="true"))
    await task.call("session.send", text="write it")
    await row_becomes(title="write it", busy=True, waiting=1)
    await task.call("session.abort")
    await row_becomes(busy=False, waiting=0)
    await task.call("session.close")
    await row_becomes(open=False)


async def test_no_event_is_sent_until_the_log_has_passed_after(open_task):
    task = await open_task()
    await task.eval("1")
    after = len(task.logged()) + 2
    await task.call("session.subscribe", after=after)
    task.seen.clear()
    await task.say("hello")
    assert logged_only(task.seen) == task.logged()[after:]


async def test_unsubscribing_ends_the_events(open_task):
    task = await open_task()
    await task.eval("1")
    await task.call("session.unsubscribe")
    await task.call("session.eval", source='(log-note "unheard")')
    with pytest.raises(trio.WouldBlock):
        task.client.events.receive_nowait()


async def test_catching_up_on_a_long_log_is_not_taken_for_slowness(open_task, wire, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_BACKLOG_BYTES", 10_000)
    task = await open_task()
    await add_notes(task, 12_000, "x" * 200)
    total = (await wire.ask(request(1, "session.subscribe", id=task.id)))["result"]["seq"]
    await task.eval('(log-note "while it was behind")')
    seqs = [(await wire.receive())["params"]["event"]["seq"] for _ in task.logged()]
    assert seqs == list(range(1, len(seqs) + 1)) and len(seqs) > total > 12_000


@pytest.mark.parametrize("limit", [("MAX_STALL_SECONDS", 2), ("MAX_BACKLOG_BYTES", 2_000_000)])
async def test_a_client_that_stops_reading_is_dropped_and_others_go_on(
    open_task, home, hub, monkeypatch, limit
):
    task = await open_task()
    async with wire_to(home) as deaf:
        await deaf.ask(request(1, "sessions.watch"))
        await deaf.ask(request(2, "session.subscribe", id=task.id))
        monkeypatch.setattr(outbox, *limit)
        for _ in range(20):
            await task.eval("(display (make-string 200000 #\\x))")
        await eventually(lambda: not hub.watchers)
        while await deaf.stream.receive_some():
            pass
    await task.say("still served")


async def test_a_client_that_leaves_can_close_only_what_nobody_else_uses(
    open_task, hub, wire, server
):
    server.script(reply("never", hold=threading.Event()))
    busy, watched, alone = [await open_task() for _ in range(3)]
    await busy.call("session.send", text="wait")
    await wire.ask(request(1, "session.subscribe", id=watched.id))
    for task in (busy, watched, alone):
        await task.call("session.close", unless_used=True)
    assert list(hub.sessions) == [busy.id, watched.id]


async def test_nothing_keeps_a_closed_session_alive(open_task, hub, wire):
    await wire.ask(request(1, "sessions.watch"))
    task = await open_task()
    await task.say("hello")
    journal = weakref.ref(hub.sessions[task.id].journal)
    await task.call("session.close")
    await eventually(lambda: journal() is None)


async def test_too_many_open_sessions_are_refused_until_one_closes(open_task, monkeypatch):
    monkeypatch.setattr(hub_module, "MAX_OPEN_SESSIONS", 1)
    task = await open_task()
    with pytest.raises(Refused, match=r"session\.close"):
        await open_task()
    await task.call("session.close")
    await open_task()


async def test_a_project_may_be_named_from_the_home_folder(client, project, monkeypatch):
    (project / "inner").mkdir()
    monkeypatch.setenv("HOME", str(project))
    for given, meant in (("~", project), ("~/inner", project / "inner")):
        assert (await client.call("session.open", repo=given))["repo"] == str(meant)


async def test_an_unknown_session_is_an_error_for_every_method(client):
    for method in ("session.info", "session.abort", "session.close", "session.resume"):
        with pytest.raises(UsageError, match="there is no session abc"):
            await client.call(method, id="abc")


async def test_with_no_daemon_the_client_works_in_its_own_process(home, project, server):
    server.script("hello", reply("never", hold=threading.Event()))
    async with connect(home) as client:
        assert not client.remote and not home.socket.exists()
        task = await Task.open(client, home, project)
        await task.say("one")
        await task.call("session.send", text="two")
        await task.next(ev.LlmReq)
    assert [end.outcome for end in task.logged(ev.TurnEnd)] == ["done", "stopped"]
    LogFile.reopen(task.file)[0].close()


async def test_a_resume_that_comes_second_keeps_its_choices(open_task, wire):
    task = await open_task()
    await task.call("session.close")
    await wire.send(
        request(1, "session.resume", id=task.id),
        request(2, "session.resume", id=task.id, mode="plan"),
    )
    answers = {each["id"]: each for each in [await wire.receive() for _ in range(2)]}
    assert answers[2]["result"]["mode"] == "plan"


async def test_a_resume_that_changes_nothing_or_fails_leaves_the_session_open(open_task):
    task = await open_task(judge="small")
    await task.reopen()
    await task.eval("(define kept 1)")
    await task.call("session.resume", judge="small")
    for mistake in ({"judge": "typo"}, {"strategy": "typo"}):
        with pytest.raises(UsageError):
            await task.call("session.resume", **mistake)
    assert await task.eval("kept") == "1"
