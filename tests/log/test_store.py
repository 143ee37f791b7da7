import io
import os
import stat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodwyn.errors import Refused, UsageError
from nodwyn.log import events as ev
from nodwyn.log.codec import DamagedLog, decode_log, encode
from nodwyn.log.index import Scope, list_sessions, resolve_id
from nodwyn.log.store import LogFile, log_path, read_log


def numbered(*events, id="a", repo="/project"):
    whole = [ev.SessionStart(ev.FORMAT, id, repo), *events]
    for seq, event in enumerate(whole, 1):
        event.seq = seq
    return whole


def lines(events):
    return b"".join(encode(event) + b"\n" for event in events)


EVENTS = numbered(ev.UserMsg("héllo 世界"), ev.Note("a\u2028b\u2029c\x85d 🙂"))


def test_a_log_is_private_and_reads_back_whole(tmp_path):
    path = tmp_path / "sessions" / "a.jsonl"
    LogFile.create(path, EVENTS).close()
    assert read_log(path) == EVENTS
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700


def test_a_kill_while_a_log_is_created_leaves_no_damaged_session(tmp_path, monkeypatch):
    def die(*_):
        raise SystemExit

    monkeypatch.setattr(os, "write", die)
    monkeypatch.setattr(os, "fdopen", die)
    with pytest.raises(SystemExit):
        LogFile.create(tmp_path / "a.jsonl", EVENTS)
    assert list_sessions(tmp_path) == []


def test_a_second_writer_is_told_who_holds_the_log(tmp_path):
    first = LogFile.create(tmp_path / "a.jsonl", EVENTS)
    with pytest.raises(Refused, match=f"process {os.getpid()}"):
        LogFile.reopen(first.path)
    first.close()
    LogFile.reopen(first.path)[0].close()


def test_a_log_cut_at_any_byte_loses_only_the_torn_line_and_keeps_it_aside(tmp_path):
    data, first = lines(EVENTS), len(lines(EVENTS[:1]))
    for cut in range(first, len(data) + 1):
        path = tmp_path / f"{cut}.jsonl"
        path.write_bytes(data[:cut])
        log, events, aside = LogFile.reopen(path)
        assert events == EVENTS[: data[: cut + 1].count(b"\n")]
        log.append(after := ev.Note("after", seq=len(events) + 1))
        log.close()
        assert read_log(path) == [*events, after]
        torn = aside.read_bytes().removesuffix(b"\n") if aside else b""
        assert (lines(events) + torn).startswith(data[:cut])


@pytest.mark.parametrize("damage", [b"\0" * 200, b"", b"{}", b'{"kind":"note","seq":9,"text":""}'])
def test_damage_in_the_middle_is_named_and_the_file_is_left_alone(tmp_path, damage):
    path = tmp_path / "a.jsonl"
    path.write_bytes(data := lines(EVENTS[:2]) + damage + b"\n" + lines(EVENTS[2:]))
    with pytest.raises(DamagedLog, match=r"a\.jsonl:3: .*fork a --at 2"):
        LogFile.reopen(path)
    assert path.read_bytes() == data


def test_a_newer_format_is_refused_by_name_and_untouched(tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_bytes(data := b'{"kind":"session.start","seq":1,"format":7}\n{"kind":"new')
    with pytest.raises(DamagedLog, match="log format 7"):
        LogFile.reopen(path)
    assert path.read_bytes() == data


def test_a_log_saved_with_crlf_opens():
    assert decode_log(io.BytesIO(lines(EVENTS).replace(b"\n", b"\r\n")), "a") == (EVENTS, b"")


@given(st.data())
def test_any_corruption_gives_events_or_a_named_fault(tmp_path_factory, data):
    whole = lines(EVENTS)
    at = data.draw(st.integers(0, len(whole)))
    spoiled = (
        whole[:at] + data.draw(st.binary(max_size=9)) + whole[at + data.draw(st.integers(0, 9)) :]
    )
    try:
        events, _ = decode_log(io.BytesIO(spoiled), tmp_path_factory.getbasetemp())
    except DamagedLog:
        return
    assert [event.seq for event in events] == list(range(1, len(events) + 1))


def test_last_is_this_projects_latest_session_with_a_message(tmp_path):
    logs = {
        "old1": numbered(ev.UserMsg("first\ntask")),
        "old2": numbered(ev.UserMsg("second task")),
        "other": numbered(ev.UserMsg("elsewhere"), repo="/other"),
        "empty": numbered(),
    }
    for age, (name, events) in enumerate(logs.items()):
        log_path(tmp_path, name).write_bytes(lines(events))
        os.utime(log_path(tmp_path, name), (age, age))
    log_path(tmp_path, "broken").write_bytes(b"\0\0\n")

    assert resolve_id(tmp_path, "last", Scope("/project")) == "old2"
    assert resolve_id(tmp_path, "oth", Scope("/project")) == "other"
    listed = [
        (one.id, one.title, one.damaged) for one in list_sessions(tmp_path, Scope("/project"))
    ]
    assert listed == [
        ("broken", "", True),
        ("empty", "", False),
        ("old2", "second task", False),
        ("old1", "first task", False),
    ]
    for given_id, message in [("old", "2 sessions"), ("zz", "no session"), ("../x", "not a sess")]:
        with pytest.raises(UsageError, match=message):
            resolve_id(tmp_path, given_id, Scope("/project"))


def test_last_never_passes_over_a_damaged_session_and_an_empty_file_is_none(tmp_path):
    log_path(tmp_path, "old").write_bytes(lines(EVENTS))
    os.utime(log_path(tmp_path, "old"), (1, 1))
    log_path(tmp_path, "new").write_bytes(lines(EVENTS).replace(b'"text"', b"\0\0"))
    log_path(tmp_path, "unborn").touch()
    assert resolve_id(tmp_path, "last", Scope("/project")) == "new"
    assert [one.id for one in list_sessions(tmp_path)] == ["new", "old"]
