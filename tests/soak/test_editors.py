"""`nodwyn acp` with an editor that sends bad frames, at any time, to a scripted model."""

import json
import random
import time
from base64 import b64encode

import pytest

from nodwyn.log.store import read_log
from tests.soak.mutations import ODD_VALUES, change_a_value
from tests.support.editor import Editor
from tests.support.harness import assert_each_call_has_one_result
from tests.support.scripted import call, error, reply
from tests.support.vendor import PNG

FRAMES = 150
NONSENSE = [b"", b"{", b"null", b"[]", b"[1]", b"\xff\xfe", b"[" * 9999, b'{"id": {}}', b'"text"']


def sound_request(choose, session):
    """None can name a folder or a program, which no mutation should choose."""
    text = choose.choice(["go", "go", "go", "", "/undo", "/redo", "/diff", "/compact", "/nope"])
    extra = choose.choice(
        [
            {"type": "text", "text": ""},
            {"type": "image", "mimeType": "image/png", "data": b64encode(PNG).decode()},
            {"type": "resource", "resource": {"uri": "file:///a.txt", "text": "words"}},
            {"type": "resource_link", "uri": "file:///a.txt", "name": "a"},
        ]
    )
    method, params = choose.choice(
        [
            *[
                (
                    "prompt",
                    {"prompt": [{"type": "text", "text": text}, extra][: choose.randint(1, 2)]},
                )
            ]
            * 4,
            ("cancel", {}),
            ("set_mode", {"modeId": choose.choice(["ask", "ask", "auto", "plan"])}),
            (
                "set_config_option",
                {"configId": choose.choice(["model", "effort"]), "value": "control"},
            ),
            ("set_title", {"title": "A title"}),
            ("list", {"cursor": session}),
        ]
    )
    return {"method": f"session/{method}", "params": params | {"sessionId": session}}


def odd_answer(choose, question):
    chosen = {"outcome": "selected", "optionId": choose.choice(["yes", "yes", "no", *ODD_VALUES])}
    answers = [{"result": {"outcome": chosen}}, {"result": choose.choice(ODD_VALUES)}, {"error": 1}]
    return {"id": question} | choose.choice(answers)


@pytest.mark.parametrize("seed", range(40))
def test_each_request_gets_one_answer_and_the_session_goes_on(
    seed, project, configure, server, home
):
    configure(vision=True)
    choose, model = random.Random(seed), random.Random(seed)
    steps = [
        "Done.",
        reply("Slow.", delay=0.05),
        error(400),
        call("shell-exec", command="date >> a"),
    ]
    server.always(lambda request: model.choice(steps))
    editor, expected = Editor(project, "--mode", "ask"), []
    try:
        editor.call("initialize", protocolVersion=1)
        editor.open()
        for number in range(FRAMES):
            request = {"jsonrpc": "2.0"} | sound_request(choose, editor.id)
            match choose.randrange(10):
                case 0:
                    editor.write(choose.choice(NONSENSE))
                case 1:
                    editor.write(request)  # as a notification
                case 2:
                    editor.write(change_a_value(json.dumps(request).encode(), choose))
                case kind:
                    if kind < 6:
                        params = json.dumps(request["params"]).encode()
                        request["params"] = json.loads(change_a_value(params, choose))
                    editor.write(request | {"id": f"r{number}"})
                    expected.append(f"r{number}")
            time.sleep(choose.choice([0, 0, 0.02]))
            seen = len(editor.frames)
            editor.call("initialize", protocolVersion=1)  # to read what has come
            for frame in editor.frames[seen:]:
                if frame.get("method") == "session/request_permission" and choose.random() < 0.8:
                    editor.write(odd_answer(choose, frame["id"]))

        server.always("Back to normal.")
        editor.open("session/resume", sessionId=editor.id)  # which ends a prompt that waits
        editor.cancel()
        assert editor.prompt("And now?") == {"stopReason": "end_turn"}
        assert editor.said().endswith("Back to normal.")
    finally:
        assert editor.close() == 0

    answers = [frame for frame in editor.frames if "method" not in frame]
    assert sorted(a["id"] for a in answers if isinstance(a["id"], str)) == sorted(expected)
    assert [
        a for a in answers if a.get("error", {}).get("data", {}).get("kind") == "internal"
    ] == []
    (log,) = home.sessions_dir.glob("*.jsonl")
    assert_each_call_has_one_result(read_log(log))
