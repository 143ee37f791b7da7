"""Searching and renaming sessions. The model is scripted."""

import json

import pytest
import trio


@pytest.fixture
async def two(open_task, configure, server):
    configure()
    server.script('Use Hypothesis, and "quote" the Größe.', "Nothing to add.")
    first, second = await open_task(), await open_task()
    await first.say("How do I test the parser?")
    await second.say("Rename the parser")
    await second.call("session.close")
    return first, second


async def test_a_search_needs_every_word_in_what_was_said(two, client):
    first, second = two
    for words, expected in {
        "PARSER": [second, first],
        "parser hypothesis": [first],
        '"quote" GRÖßE': [first],
        "hypothesis rename": [],
        "content": [],  # the name of a field in the log
    }.items():
        rows = await client.call("session.list", search=words)
        assert [row["id"] for row in rows] == [task.id for task in expected], words
    (row,) = await client.call("session.list", search="größe")
    assert row["match"].endswith("the Größe.")


async def test_a_title_is_shown_and_found_whether_or_not_its_session_is_open(two, client, cli):
    first, second = two
    await first.call("session.rename", title="  Property\ntests ")
    await trio.to_thread.run_sync(cli, "sessions", "rename", second.id, "Big", "tests")
    titles = [(await task.call("session.info"))["title"] for task in two]
    assert titles == ["Property tests", "Big tests"]
    found = json.loads(cli("sessions", "--search", "tests", "--json").stdout)
    assert [each["title"] for each in found] == titles[::-1]
    assert (await first.call("session.rename", title=""))["title"] == "How do I test the parser?"
