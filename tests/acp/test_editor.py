"""`nodwyn acp`, as an editor drives it. The model is scripted."""

import json
import re
import signal
import subprocess
import sys
import threading
from base64 import b64encode
from pathlib import Path

import pytest
import trio

from nodwyn.daemon.client import connect
from nodwyn.log import events as ev
from nodwyn.log.store import read_log
from tests.support.daemon import daemon_process
from tests.support.editor import Editor
from tests.support.scripted import call, error, reply
from tests.support.vendor import PNG

ROOT = Path(__file__).parents[2]
DONE, CANCELLED = {"stopReason": "end_turn"}, {"stopReason": "cancelled"}
TOUCH = call("shell-exec", command="echo made > made.txt")
MCP_SERVER = """
import json, os, sys
hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
results = {
    "initialize": hello | {"serverInfo": {"name": "s", "version": "1"}},
    "tools/list": {"tools": [{"name": os.environ["TOOL"], "inputSchema": {"type": "object"}}]},
}
for asked in map(json.loads, sys.stdin):
    if "id" in asked:
        result = results.get(asked["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer}), flush=True)
"""


@pytest.fixture
def start(project, configure):
    configure()
    editors = []

    def start_editor(*flags, **capabilities):
        editors.append(editor := Editor(project, *flags))
        hello = editor.call("initialize", protocolVersion=2, clientCapabilities=capabilities)
        assert hello["protocolVersion"] == 1
        return editor

    yield start_editor
    assert all(editor.close() == 0 for editor in editors if not editor.process.stdin.closed)


def is_question(frame):
    return frame.get("method") == "session/request_permission"


def diffs(editor):
    content = [part for u in editor.updates("tool_call_update") for part in u.get("content", [])]
    return [(c["path"], c["oldText"], c["newText"]) for c in content if c["type"] == "diff"]


def test_a_task_streams_edits_asks_and_is_loaded_again(start, server, project):
    (project / "a.py").write_text("x = 1\n-- y\n")
    edit = reply("Editing.", [call("fs-edit", path="a.py", old="x = 1", new="x = 2")], "Easy.")
    server.script(edit, TOUCH, "It is done, in full.", "Still here.")
    editor = start("--mode", "ask")
    assert editor.open()["modes"]["currentModeId"] == "ask"
    editor.choose = "yes"
    assert editor.prompt("fix it") == DONE
    assert editor.said() == "Editing.It is done, in full." and not editor.said("user_message_chunk")
    assert "Easy." in editor.said("agent_thought_chunk")
    shown = [(u["title"], u["kind"]) for u in editor.updates("tool_call")]
    assert shown == [("Edit a.py", "edit"), ("Run echo made > made.txt", "execute")]
    changes = [
        (str(project / "a.py"), "x = 1\n-- y\n", "x = 2\n-- y\n"),
        (str(project / "made.txt"), None, "made\n"),
    ]
    assert diffs(editor) == changes and editor.updates("usage_update")[-1]["size"] == 32768
    (question,) = (frame["params"] for frame in editor.frames if is_question(frame))
    assert question["toolCall"]["toolCallId"] == "call_2"
    assert [o["kind"] for o in question["options"]] == ["allow_once", "allow_always", "reject_once"]
    assert editor.close() == 0

    again = start()
    assert again.call("session/set_title", sessionId=editor.id, title="A fix") == {}
    (listed,) = again.call("session/list", cwd=str(project))["sessions"]
    assert (listed["sessionId"], listed["title"]) == (editor.id, "A fix")
    again.open("session/load", sessionId=editor.id)
    assert (again.said("user_message_chunk"), again.said()) == ("fix it", editor.said())
    assert diffs(again) == changes and not any(map(is_question, again.frames))
    again.frames.clear()
    again.open("session/resume", sessionId=editor.id)
    assert again.prompt("and?") == DONE and again.said() == "Still here."
    assert again.prompt("/undo") == DONE and not (project / "made.txt").exists()
    assert again.call("session/delete", sessionId=editor.id) == {}
    assert again.open("session/load", sessionId=editor.id)["code"] == -32002


def test_a_cancel_ends_a_reply_a_question_or_a_prompt_just_sent(start, server, project):
    server.script(reply("A long answer, cut.", pause=threading.Event()), TOUCH)
    server.always(reply("never", hold=threading.Event()))
    editor = start("--mode", "ask")
    editor.open()
    for holds in (lambda frame: editor.said(), is_question, None):
        asked = editor.ask("go")
        if holds:
            editor.until(holds)
        editor.cancel()
        assert editor.answer_to(asked) == CANCELLED
    assert "$/cancel_request" in [frame.get("method") for frame in editor.frames]
    assert editor.updates("tool_call_update")[-1]["status"] == "failed"
    assert not (project / "made.txt").exists()


def test_anything_but_an_option_that_was_offered_is_a_no(start, server, project):
    editor = start("--mode", "ask")
    editor.open()
    for answer in (
        {"result": {"outcome": {"outcome": "selected", "optionId": "everywhere"}}},
        {"result": {"outcome": {"outcome": "cancelled"}}},
        {"error": {"code": -32601, "message": "no such method"}},
    ):
        server.script(TOUCH, "Declined, then.")
        asked = editor.ask("go")
        editor.write({"id": editor.until(is_question)["id"]} | answer)
        assert editor.answer_to(asked) == DONE and not (project / "made.txt").exists()


def test_a_commands_output_shows_while_it_runs(start, server):
    server.script(call("shell-exec", command="echo $((6 * 7)); sleep 0.6; echo on; sleep 60"))
    editor = start()
    editor.open()
    editor.choose = "yes"
    asked = editor.ask("go")
    editor.until(lambda frame: "\\n42\\non\\n" in json.dumps(frame))
    editor.cancel()
    assert editor.answer_to(asked) == CANCELLED


def test_the_menus_choose_the_mode_the_model_and_the_effort(start, configure, server):
    strong = f'provider = "openai"\nurl = "{server.url}"\nmodel = "big"\nnum_ctx = 9000'
    configure(f'[models.strong]\n{strong}\nefforts = ["low", "high"]')
    server.always("ok")
    editor = start()
    editor.open()

    def choose(menu, value):
        got = editor.call(
            "session/set_config_option", sessionId=editor.id, configId=menu, value=value
        )
        return {one["id"]: one["currentValue"] for one in got.get("configOptions", [])}

    assert editor.call("session/set_mode", sessionId=editor.id, modeId="plan") == {}
    assert choose("model", "strong") == {"mode": "plan", "model": "strong", "effort": "default"}
    assert choose("effort", "high")["effort"] == "high" and choose("model", "absent") == {}
    editor.prompt("go")
    assert choose("effort", "default")["effort"] == "default"
    editor.prompt("go")
    asked = [(r.json["model"], r.json.get("reasoning_effort")) for r in server.requests]
    assert asked == [("big", "high"), ("big", None)]
    assert editor.updates("current_mode_update")[-1]["currentModeId"] == "plan"


def test_a_strategys_commands_questions_helpers_and_steps_reach_the_editor(start, server, tmp_path):
    (strategy := tmp_path / "own.scm").write_text(
        """(define-command "greet" "say hello" (lambda (name) (concat "Hello, " name)))
           (define (agent-turn request)
             (log-note "Steps" '((todo . "") (items . #(((text . "one") (status . "doing"))))))
             (log-note "Nearly.")
             (with-folded-context ("Help." "aide") (add-message "help") (model-turn))
             (if (ask-user "Go on?") "Went on." "Stopped."))"""
    )
    server.always("An aside.")
    editor = start("--strategy", strategy, session={"notices": {}})
    editor.open()
    editor.choose = "yes"
    assert editor.prompt("/greet you") == editor.prompt("go") == DONE
    assert editor.said().split() == ["Hello,", "youWent", "on."]
    names = [
        one["name"] for one in editor.updates("available_commands_update")[0]["availableCommands"]
    ]
    assert {"greet", "undo", "compact"} <= set(names) and "quit" not in names
    assert editor.updates("plan")[0]["entries"][0]["status"] == "in_progress"
    assert "Nearly." in [notice["title"] for notice in editor.updates("notice")]
    assert editor.updates("tool_call_update")[-1]["status"] == "completed"
    assert "did you mean /greet" in editor.prompt("/gret")["message"]
    assert len(server.requests) == 1


def test_a_prompts_links_files_and_images_reach_the_model(start, configure, server, project):
    configure(vision=True)
    server.script("Seen.")
    editor = start()
    editor.open()
    link = {"type": "resource_link", "name": "b", "uri": (project / "é b.py").as_uri()}
    unsaved = {"uri": f"{(project / 'a.py').as_uri()}#L1:2", "text": "not yet saved"}
    long = {"uri": (project / "long.txt").as_uri(), "text": "word " * 50_000}
    image = {"type": "image", "mimeType": "image/png", "data": b64encode(PNG).decode()}
    resources = [{"type": "resource", "resource": one} for one in (unsaved, long)]
    assert editor.prompt("See ", link, " and ", *resources, image) == DONE
    body = server.requests[0].body.decode()
    assert "See é b.py and a.py#L1:2 long.txt" in body and "not yet saved" in body
    assert image["data"] in body and "long.txt is named to the model" in editor.said()


def test_the_editors_mcp_servers_are_offered(start, server):
    pytest.importorskip("mcp")
    server.script("ok")
    editor = start()
    program = {"command": sys.executable, "args": ["-c", MCP_SERVER]}
    editor.open(
        mcpServers=[{"name": "my tools", "env": [{"name": "TOOL", "value": "find"}], **program}]
    )
    assert editor.prompt("go") == DONE
    assert "my_tools__find" in server.requests[0].tool_names
    remote = {"type": "http", "name": "far", "url": server.url, "headers": []}
    assert "config.toml" in editor.open(mcpServers=[remote])["message"]


def test_bad_frames_and_failures_get_errors_and_it_goes_on(start, server, home):
    server.script(error(401, "bad key"), "ok")
    editor = start()
    for frame, code in ((b"{not json", -32700), (b"[1]", -32600), (b'"text"', -32600)):
        editor.write(frame)
        assert editor.answer_to(None)["code"] == code
    assert editor.call("session/fly")["code"] == -32601
    assert editor.call("session/new")["code"] == editor.open(cwd="relative")["code"] == -32602
    assert editor.call("session/prompt", sessionId="none", prompt=[])["code"] == -32002
    editor.open()
    assert not list(home.sessions_dir.glob("*.jsonl"))
    assert editor.prompt()["code"] == editor.prompt({"type": "audio"})["code"] == -32602
    assert editor.prompt({"type": "resource_link", "uri": "file://[a"})["code"] == -32602
    failed = editor.prompt("go")
    assert (failed["code"], failed["data"]["kind"]) == (-32603, "auth")
    assert editor.prompt("again") == DONE


@pytest.mark.parametrize("by_signal", [False, True])
def test_leaving_in_the_middle_of_a_turn_stops_it_cleanly(start, server, home, by_signal):
    server.script(reply("never", hold=threading.Event()))
    editor = start()
    editor.open()
    editor.ask("go")
    server.wait_for_requests(1)
    if by_signal:
        editor.process.send_signal(signal.SIGTERM)
        editor.process.wait(30)
    assert editor.close() == 0 and editor.frames[-1]["result"] == CANCELLED
    assert read_log(*home.sessions_dir.glob("*.jsonl"))[-1].outcome == "stopped"


def test_in_a_daemon_another_client_can_answer_and_speak(start, server, home, project):
    async def elsewhere(method, **params):
        async with connect(home) as client:
            await client.call(method, id=editor.id, **params)

    server.script(TOUCH, "Made.", "Hello, phone.")
    with daemon_process():
        editor = start("--mode", "ask")
        editor.open()
        asked = editor.ask("go")
        editor.until(is_question)
        events = read_log(*home.sessions_dir.glob("*.jsonl"))
        (confirm,) = (event.seq for event in events if isinstance(event, ev.Confirm))
        trio.run(lambda: elsewhere("session.answer", confirm=confirm, answer="yes"))
        assert editor.answer_to(asked) == DONE and (project / "made.txt").exists()
        trio.run(lambda: elsewhere("session.send", text="from the phone"))
        editor.until(lambda frame: "Hello, phone." in editor.said())
        assert editor.said("user_message_chunk") == "from the phone"
        assert editor.close() == 0


def test_the_manuals_settings_for_zed_start_it():
    (settings,) = re.findall(r"(?s)```json\n(.*?)```", (ROOT / "docs" / "editors.md").read_text())
    (agent,) = json.loads(settings)["agent_servers"].values()
    assert [agent["command"], *agent["args"]] == ["nodwyn", "acp"]


def test_an_editor_is_given_the_sessions_of_its_folder_alone(start, server, project):
    subprocess.run(["git", "init", "-q", project], check=True)
    (project / "app").mkdir()
    server.always("ok")
    editor = start()
    editor.open()
    assert editor.prompt("hello") == DONE
    assert len(editor.call("session/list", cwd=str(project))["sessions"]) == 1
    assert editor.call("session/list", cwd=str(project / "app"))["sessions"] == []


def test_a_refused_message_names_the_way_back(start, server, cli):
    server.script(error(400, "not allowed"))
    (editor := start()).open()
    for text in ("boom", "/rewind"):
        assert (
            f"Close this thread and run nodwyn --resume {editor.id}"
            in editor.prompt(text)["message"]
        )
    editor.call("session/close", sessionId=editor.id)
    assert "boom" in cli("--resume", editor.id, stdin="/rewind\n").stdout


def test_a_cancelled_command_keeps_its_output_without_the_words_for_the_model(start, server):
    server.script(call("shell-exec", command="echo $((6 * 7)); sleep 600"))
    (editor := start()).open()
    editor.choose = "yes"
    asked = editor.ask("begin")
    editor.until(lambda frame: "42\\n" in json.dumps(frame))
    editor.cancel()
    assert editor.answer_to(asked) == CANCELLED
    shown = json.dumps(editor.updates("tool_call_update")[-1])
    assert "42" in shown and "Interrupted" in shown and "outcome unknown" not in shown
