"""A message that the server refuses stays in the conversation, so the screens name the way out."""

import pytest

from tests.support.scripted import error


def refuses_boom(request):
    return error(400, "not allowed") if b"boom" in request.body else "Hello to you."


def test_the_chat_names_rewind_and_that_cures_it(cli, configure, server):
    configure()
    server.always(refuses_boom)
    stuck = cli(stdin="boom\nhello\n")
    assert stuck.stderr.count("/rewind") == 2
    first = cli("-c", stdin="/rewind\n").stdout.splitlines()[-1].split()[0]
    assert "Hello to you." in cli("-c", stdin=f"/rewind {first} conversation\nhello\n").stdout


def test_run_does_not_advise_a_message_that_would_be_refused_too(cli, configure, server, home):
    configure()
    server.always(refuses_boom)
    said = cli("run", "boom").stderr
    (log,) = home.sessions_dir.glob("*.jsonl")
    assert "/rewind" in said and f"nodwyn --resume {log.stem}" in said and "continue" not in said


@pytest.mark.parametrize(
    ("failure", "turn", "is_named"),
    [
        (error(400, "content_filter"), "(model-turn)", True),
        (error(404, "no such model"), "(model-turn)", False),
        (error(401, "bad key"), "(model-turn)", False),
        (error(400, "no"), '(sub-agent "s" "private" \'())', False),
        (error(400, "no"), '(guard (e (#t (error "mine"))) (model-turn))', False),
    ],
    ids=["filter", "model", "key", "helper", "strategy"],
)
def test_rewind_is_named_only_if_the_conversation_was_refused(
    cli, configure, server, project, failure, turn, is_named
):
    configure()
    server.always(failure)
    (project / "mine.scm").write_text(f"(define (agent-turn request) {turn})")
    said = cli("--strategy", "mine.scm", stdin="hello\n").stderr
    assert server.requests and ("/rewind" in said) == is_named
