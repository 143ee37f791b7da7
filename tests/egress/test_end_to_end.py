"""Whole runs, through the real loop and tools, against a scripted model."""

import base64
import json

import pytest

from nodwyn.egress.redact import MARKER
from tests.support.needs import need
from tests.support.scripted import ScriptedServer, call, delta, error, raw, reply, sse


@pytest.fixture
def keyed(configure, bind, key):
    configure(credential="main")
    bind()


def events_of(ran, kind):
    events = map(json.loads, filter(None, ran.stdout.split("\n")))
    return [event for event in events if event["kind"] == kind]


def test_a_planted_key_is_found_only_in_the_bound_requests_header(
    keyed, home, project, cli, server, key, tmp_path
):
    need("bwrap")
    (project / "notes.txt").write_text(f"the token is {key}\n")
    (project / "AGENTS.md").write_text(f"Deploy with {key}\n")
    # The strategy spells out what it sees, so that redacting the screen cannot hide it.
    (tmp_path / "spy.scm").write_text(f"""
        (define (spell value)
          (display (string-join (map string (string->list (write-to-string value))) "·")))
        (define (agent-turn request)
          (spell (list request (project-info) (model-info)
                       (egress "{server.url}/echo" '((credential . "main")))))
          (let round ()
            (let ((calls (assoc-ref (guard (e (#t (spell (error-object-message e)) (raise e)))
                                      (let ((reply (model-turn))) (spell reply) reply))
                                    'tool-calls)))
              (spell (run-tools calls))
              (round))))""")
    server.routes["/v1/echo"] = raw(["you sent ", *key], headers={"X-Echo": key})
    looks = [
        call("fs-read", path="notes.txt"),
        call("fs-search", pattern="token"),
        call("shell-exec", command="cat notes.txt; env; env > env.txt"),
        call("shell-exec", command="cat /proc/self/environ > environ.txt"),
    ]
    # A server has the key, and can send it back a few characters at a time.
    arguments = json.dumps({"command": f"echo '{key}' > said"})
    in_pieces = sse(
        *(delta(reasoning_details=[{"type": "reasoning.text", "text": part}]) for part in key),
        delta(tool_calls=[{"id": "a", "function": {"name": "shell-exec"}}]),
        *(delta(tool_calls=[{"function": {"arguments": part}}]) for part in arguments),
        "[DONE]",
    )
    with ScriptedServer() as elsewhere:
        moved = error(307, headers={"Location": f"{elsewhere.url}/chat/completions?k={key}"})
        server.script(reply(f"You sent {key}", looks, thinking=key), raw(in_pieces))
        server.script(error(401, f"bad {key}"), moved)
        runs = [
            cli("run", "--yes", "--strategy", tmp_path / "spy.scm", f"my key is {key}"),
            cli("run", "--resume", "last", "--strategy", "default", "again"),
        ]
        assert not elsewhere.all_requests
    assert f"bad {MARKER}" in runs[0].stderr and f"?k={MARKER}" in runs[1].stderr
    spelled = (runs[0].stdout + runs[0].stderr).replace("·", "")
    assert f"you sent {MARKER}" in spelled and f"the token is {MARKER}" in spelled
    assert "PATH=" in (project / "env.txt").read_text()
    assert (project / "said").read_text() == f"{MARKER}\n"

    runs += [cli("log", "last"), cli("doctor"), cli("replay", "--window", "last")]
    assert runs[-1].returncode == 0
    places = {f"screen {n}": (r.stdout + r.stderr).replace("·", "") for n, r in enumerate(runs)}
    for number, request in enumerate(server.all_requests):
        assert request.headers["Authorization"] == f"Bearer {key}"
        del request.headers["Authorization"]
        places[f"request {number}"] = f"{request.path}{request.headers}{request.body.decode()}"
    for file in (*home.config_dir.rglob("*"), *project.rglob("*")):
        if file.is_file() and file.name not in ("notes.txt", "AGENTS.md"):
            places[str(file)] = file.read_text(errors="replace")
    assert [place for place, text in places.items() if key in text] == []


def test_removing_a_binding_during_a_turn_stops_the_next_request_with_no_retry(keyed, cli, server):
    def unbind_then_call(request):
        assert cli("keys", "unbind", "main", "127.0.0.1").returncode == 0
        return call("fs-search", glob="*")

    server.script(unbind_then_call, "never asked for")
    ran = cli("run", "--json", "go")
    assert ran.returncode == 1 and len(server.requests) == 1
    assert [check["allowed"] for check in events_of(ran, "egress.check")] == [True, False]
    assert events_of(ran, "turn.end")[0]["error_kind"] == "egress"


def test_a_retry_is_checked_again(keyed, home, cli, server):
    def unbind_then_fail(request):
        home.bindings_file.unlink()
        return error(503, headers={"Retry-After": "0"})

    server.script(unbind_then_fail, "never asked for")
    ran = cli("run", "--json", "go")
    assert [check["allowed"] for check in events_of(ran, "egress.check")] == [True, False]
    assert len(server.requests) == 1


def test_a_missing_key_fails_once_with_both_ways_out(configure, bind, cli, server):
    configure(credential="main")
    bind()
    ran = cli("run", "go")
    assert ran.returncode == 1 and not server.all_requests
    assert "NODWYN_KEY_MAIN" in ran.stderr and "trying again" not in ran.stderr


def test_a_projects_files_define_no_model_and_no_binding(project, cli, server):
    for folder in (project, project / ".nodwyn"):
        folder.mkdir(exist_ok=True)
        table = f'[control]\nprovider = "openai"\nurl = "{server.url}"\nmodel = "m"'
        (folder / "config.toml").write_text(table)
    ran = cli("run", "go")
    assert ran.returncode == 2 and "[control]" in ran.stderr and not server.all_requests


def test_a_strategys_request_is_checked_and_its_refusal_can_be_caught(keyed, cli, server):
    with ScriptedServer() as elsewhere:
        ran = cli(
            "eval",
            f"""(define (try url . options)
                  (guard (e (#t (error-kind e))) (assoc-ref (egress url options) 'status)))
                (list (try "{server.url}/models")
                      (try "{elsewhere.url}/models")
                      (try "{server.url}/models" '(credential . "other"))
                      (try "{server.url}/models" '(credential . "main") '(method . "DELETE")))""",
        )
        assert not elsewhere.all_requests
    assert ran.stdout == "(200 egress egress egress)\n" and len(server.all_requests) == 1


def test_an_image_goes_only_to_the_host_that_it_was_attached_for(configure, project, cli, server):
    image = b"\x89PNG\r\n\x1a\n" + bytes(range(100))
    (project / "a.png").write_bytes(image)
    with ScriptedServer() as other:
        table = f'provider = "openai"\nurl = "{other.url}"\nmodel = "scripted"\nvision = true'
        configure(f"[models.other]\n{table}", vision=True)
        server.always("seen")
        other.always("not seen")
        cli("run", "--attach", "a.png", "look")
        cli("run", "--resume", "last", "--model", "other", "look again")
    assert base64.b64encode(image) in server.requests[0].body
    assert b"a.png" in other.requests[0].body
    assert base64.b64encode(image) not in other.requests[0].body
