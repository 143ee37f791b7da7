"""Servers' bad habits, met by `nodwyn run`. Each session must also replay to the very bytes."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest

from nodwyn.log.events import LlmReq
from nodwyn.log.store import read_log
from nodwyn.models.replay import rebuild
from tests.support.scripted import (
    ScriptedServer,
    call,
    delta,
    error,
    ndjson,
    raw,
    raw_call,
    reply,
    sse,
)

SIGNED = {"google": {"thought_signature": "c2ln"}}
AT_ONCE = {"Retry-After": "0"}


@pytest.fixture
def run(cli, home, server, project, configure):
    configure(f'[models.other]\nprovider = "openai"\nurl = "{server.url}"\nmodel = "other"')
    for name in "xy":
        (project / name).write_text(f"file {name}")

    def run_task(task="go", *flags, status=0):
        done = cli("run", task, *flags)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        [log] = home.sessions_dir.glob("*.jsonl")
        events = read_log(log)
        rebuilt = [rebuild(events, e.seq, log.parent) for e in events if isinstance(e, LlmReq)]
        assert rebuilt == [request.body for request in server.requests]
        return done

    return run_task


def reading(path, **fields):
    function = {"name": "fs-read", "arguments": json.dumps({"path": path})}
    return delta(tool_calls=[{**fields, "function": function}])


def results(request):
    return [message["content"] for message in request.messages if message["role"] == "tool"]


def calls(request):
    return [made for message in request.messages for made in message.get("tool_calls", [])]


def roles(request):
    return " ".join(message["role"] for message in request.messages)


def test_parallel_calls_with_one_index_and_no_ids_both_run(run, server):
    server.script(raw(sse(reading("x", index=0), reading("y", index=0), delta("stop"))), "ok")
    run()
    first, second = results(server.requests[1])
    assert "file x" in first and "file y" in second


def test_a_signature_returns_with_its_call_after_a_restart_too(run, server):
    signature = delta(tool_calls=[{"extra_content": SIGNED}])
    server.script(raw(sse(reading("x", id="a"), signature, delta("stop"))), "ok", "again")
    run()
    run("more", "--resume", "last")
    assert [calls(request)[0]["extra_content"] for request in server.requests[1:]] == [SIGNED] * 2


def test_an_error_inside_a_success_is_retried_or_not_by_its_own_code(run, server):
    passing = sse(delta(content="Hel"), {"error": {"code": 502, "message": "upstream fell"}})
    server.script(raw(passing), error(200, {"error": {"code": 400, "message": "not that"}}))
    done = run(status=1)
    assert "upstream fell" in done.stderr and "not that" in done.stderr
    assert len(server.requests) == 2


def test_a_stream_that_merely_ends_is_asked_again_and_its_calls_never_run(run, server, project):
    function = {"name": "fs-write", "arguments": '{"path": "z", "content": ""}'}
    server.script(raw(sse(delta(tool_calls=[{"id": "a", "function": function}]))))
    server.script(raw(sse(delta(content="Hello"), "[DONE]")))
    assert run().stdout == "Hello\n"
    assert not (project / "z").exists() and server.requests[0].body == server.requests[1].body


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (error(429, "slow down", {"Retry-After": "1382400"}), "16 days"),
        (error(429, {"error": {"type": "insufficient_quota", "message": "no"}}), "Add credit"),
    ],
)
def test_a_limit_that_waiting_will_not_cure_fails_at_once(run, server, step, reason):
    server.always(step)
    assert reason in run(status=1).stderr and len(server.requests) == 1


def test_a_short_rate_limit_is_waited_out_in_view(run, server):
    server.script(error(429, "slow down", {"retry-after-ms": "10"}), "ok")
    done = run()
    assert done.stdout == "ok\n" and "slow down" in done.stderr


def test_the_wait_for_a_rate_limit_can_be_interrupted(configure, server, project):
    configure()
    server.always(error(429, "slow down", {"Retry-After": "60"}))
    command = [sys.executable, "-m", "nodwyn", "run", "go"]
    with subprocess.Popen(command, cwd=project, stderr=subprocess.PIPE, text=True) as process:
        assert any("slow down" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert (process.returncode, len(server.requests)) == (130, 1)


def test_retries_come_to_an_end(run, server):
    server.always(error(503, "still loading", AT_ONCE))
    assert "still loading" in run(status=1).stderr and 2 < len(server.requests) < 20


def test_ollama_is_never_left_to_cut_and_its_refusal_leads_to_compaction(run, server, configure):
    configure(provider="ollama", num_ctx=None)
    server.models["scripted"] = 8192
    overflow = error(400, {"error": "the input length exceeds the context length"})
    server.script(call("fs-read", path="x"), overflow, "NOTE: x is read.", "It is marmalade.")
    assert run("the code word is marmalade; what is it?").stdout == "It is marmalade.\n"
    for sent in (request.json for request in server.requests):
        assert (sent["options"]["num_ctx"], sent["truncate"], sent["shift"]) == (8192, False, False)
    last = server.requests[-1]
    assert b"NOTE: x is read." in last.body and b"is marmalade;" in last.body and not calls(last)


def test_a_call_that_ollama_could_not_parse_is_asked_for_again(run, server, configure):
    configure(provider="ollama")
    slip = {"error": "error parsing tool call: raw='ls', err=invalid character"}
    server.script(raw(ndjson({"message": {"thinking": "half"}}, slip)), error(500, slip), "ok")
    assert run().stdout == "ok\n"
    assert len({request.body for request in server.requests}) == 1


def test_loopback_is_reached_directly_whatever_the_proxy(run, server, configure, monkeypatch):
    configure(num_ctx=None)
    server.script("ok")
    with ScriptedServer() as proxy:
        for name in list(os.environ):
            if name.lower().endswith("_proxy"):
                monkeypatch.delenv(name)
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.ollama_url)
        run()
    assert proxy.all_requests == [] and server.all_requests[0].path == "/v1/models"


def test_a_request_without_tools_has_no_empty_list(run, server, tmp_path):
    strategy = tmp_path / "bare.scm"
    strategy.write_text('(define (agent-turn request) (run-rounds "control" \'((tools . #f))))')
    server.script("ok", "a note")
    run("go", "--strategy", strategy)
    run("/compact", "--resume", "last")
    assert not {"tools", "tool_choice"} & set(server.requests[0].json)
    assert server.requests[1].json.get("tools") != []


@pytest.mark.parametrize("arguments", ['{"path":', ""])
def test_a_cut_off_call_does_not_run_and_returns_as_valid_json(run, server, arguments):
    server.script(reply(calls=[raw_call("fs-search", arguments)], done="length"), "ok")
    run()
    assert calls(server.requests[1])[0]["function"]["arguments"] == "{}"
    assert re.search("JSON|cut off", results(server.requests[1])[0])


@pytest.mark.parametrize("provider", ["openai", "ollama"])
def test_an_empty_reply_is_no_answer_and_is_never_sent_back(run, server, configure, provider):
    configure(provider=provider)
    server.script(reply(thinking="hm"), "ok")
    done = run()
    assert done.stdout == "ok\n" and "empty" in done.stderr
    assert roles(server.requests[1]) == "system user"


def test_a_user_message_never_follows_a_result_directly(run, server):
    server.script(call("fs-read", path="x"), error(400), "ok")
    run(status=1)
    run("never mind", "--resume", "last")
    assert roles(server.requests[2]) == "system user assistant tool assistant user"
    assert server.requests[2].messages[-2]["content"]


def test_reused_ids_are_made_unique_and_each_call_runs_once(run, server):
    both = [raw_call("fs-read", json.dumps({"path": path}), "call_0") for path in "xy"]
    server.script(reply(calls=both), both[0], "ok")
    run()
    assert len({made["id"] for made in calls(server.requests[2])}) == 3
    assert len(results(server.requests[2])) == 3 and "file y" in results(server.requests[2])[1]


@pytest.mark.parametrize("provider", ["openai", "ollama"])
def test_half_an_emoji_never_reaches_a_server(run, server, configure, project, provider):
    configure(provider=provider)
    (project / os.fsdecode(b"\xff")).write_text("odd")
    odd = [call("fs-search", glob="*"), call("fs-read", path="\ud83d")]
    server.script(reply("half \ud83d", odd), "ok")
    run()
    assert "half \ufffd" in json.dumps(server.requests[1].json, ensure_ascii=False)
    assert not re.search(rb"(?i)(?<!\\)\\ud[89a-f]", server.requests[1].body)
    for made in calls(server.requests[1]):
        arguments = made["function"]["arguments"]
        value = json.loads(arguments) if provider == "openai" else arguments
        json.dumps(value, ensure_ascii=False).encode()


def test_reasoning_and_ids_are_for_their_own_model_alone(run, server):
    made = raw_call("fs-read", '{"path": "x"}', "call_3tv1ty6p")
    server.script(reply(calls=[made], thinking="my thought"), "ok", "other's answer")
    run()
    run("more", "--resume", "last", "--model", "other")
    own, other = server.requests[1:]
    assert own.messages[2]["reasoning_content"] == "my thought"
    assert calls(own)[0]["id"] == "call_3tv1ty6p"
    assert b"my thought" not in other.body and b'"reasoning' not in other.body
    assert re.fullmatch("[A-Za-z0-9]{9}", calls(other)[0]["id"])


def test_a_refused_key_is_dropped_once_and_the_user_is_told(run, server):
    detail = [{"loc": ["body", "stream_options"], "msg": "Extra inputs are not permitted"}]
    server.script(error(422, {"detail": detail}), call("fs-read", path="x"), "ok")
    assert "refused stream_options" in run().stderr
    assert ["stream_options" in sent.json for sent in server.requests] == [True, False, False]


@pytest.mark.parametrize(
    ("provider", "path"), [("openai", ""), ("openai", "/v1/"), ("ollama", "/"), ("ollama", "/v1")]
)
def test_an_address_works_with_or_without_v1(run, server, configure, provider, path):
    configure(provider=provider, url=server.ollama_url + path, num_ctx=None, stream=False)
    server.script("ok")
    assert run().stdout == "ok\n"


def test_a_wrong_path_is_named_as_the_cause(cli, server, configure):
    configure(url=f"{server.ollama_url}/api")
    done = cli("run", "go")
    assert done.returncode == 1
    assert "/api/chat/completions" in done.stderr and "usually ends in /v1" in done.stderr
