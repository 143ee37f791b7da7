import itertools

import pytest

from nodwyn.log import events as ev
from nodwyn.window.entries import ELIDED_RESULT
from nodwyn.window.sequence import GAP
from nodwyn.window.sizing import marks_for
from tests.support.harness import of, texts
from tests.support.scripted import call, reply

NO_COMPACTION = "(define compact-threshold #f)"


@pytest.mark.parametrize(
    ("context", "max_output", "marks"),
    [
        (32768, None, ev.Marks(18432, 9216, 2304, 24576)),
        (200_000, None, ev.Marks(137712, 68856, 16384, 183616)),
        (1_000_000, None, ev.Marks(256000, 128000, 16384, 983616)),
        (10_000_000, None, ev.Marks(2495904, 1247952, 16384, 9983616)),
        (None, None, ev.Marks(61440, 30720, 7680, None)),
        (32768, 768, ev.Marks(24000, 12000, 3000, 32000)),
    ],
)
def test_the_marks_follow_from_the_context_and_the_reply_cap(context, max_output, marks):
    assert marks_for(context, max_output) == marks


def test_a_configured_high_water_holds_as_far_as_the_context_allows():
    highs = [marks_for(context, None, 400_000).high_water for context in (None, 10**6, 200_000)]
    assert highs == [400_000, 400_000, 137712]


def reads(project, count, content=""):
    for number in range(count):
        (project / f"{number}.txt").write_text(f"file {number} " + "word " * 200)
    return [reply(content, [call("fs-read", path=f"{number}.txt")]) for number in range(count)]


async def test_old_results_go_first_and_requests_repeat_their_prefix_between_trims(
    agent, server, configure, project
):
    configure(num_ctx=8000)
    server.script(*reads(project, 24), "done")
    session = await agent.open(NO_COMPACTION)
    assert (await session.run_turn("read them")).outcome == "done"

    logged = of(session, ev.LlmReq)
    assert max(request.tokens for request in logged) <= 4500
    trims = 0
    for (old, old_sent), (new, new_sent) in itertools.pairwise(
        zip(logged, server.requests, strict=True)
    ):
        if old.elided == new.elided:
            assert new_sent.body.startswith(old_sent.body.removesuffix(b"]}"))
        else:
            trims += 1
            assert new.tokens <= 2250
    assert 2 <= trims <= 5
    results = [text for role, text in texts(server.requests[-1]) if role == "tool"]
    assert results[0] == ELIDED_RESULT
    assert "file 23" in results[-1]


async def test_replies_go_next_with_their_results_and_user_messages_stay(
    agent, server, configure, project
):
    configure(num_ctx=8000)
    server.script(*reads(project, 14, "musing " * 200), "done")
    await (await agent.open(NO_COMPACTION)).run_turn("the task")
    last = texts(server.requests[-1])
    assert last[1] == ("user", f"the task\n\n{GAP}")
    assert len(last) < 20
    assert "file 13" in last[-1][1]


async def test_a_question_to_a_small_model_does_not_trim_what_the_large_one_sees(
    agent, server, configure, project
):
    configure(f'[models.small]\nprovider="openai"\nurl="{server.url}"\nmodel="s"\nnum_ctx=4000')
    server.script(*reads(project, 10), "read", "small's view", "large's view")
    _, end = await agent.turn('(run-rounds "control") (model-turn "small") (model-turn)')
    assert end.error is None
    assert ELIDED_RESULT in server.requests[-2].body.decode()
    assert ELIDED_RESULT not in server.requests[-1].body.decode()


async def test_one_batch_of_results_larger_than_the_window_is_no_dead_end(
    agent, server, configure, project
):
    configure(num_ctx=8000)
    server.script(reply(calls=[step.calls[0] for step in reads(project, 30)]), "done")
    session = await agent.open(NO_COMPACTION)
    assert (await session.run_turn("read them")).outcome == "done"
    assert of(session, ev.LlmReq)[-1].tokens <= 6000


async def test_a_request_that_cannot_fit_is_not_sent(agent, server, configure):
    configure(num_ctx=4000)
    _, end = await agent.turn("(model-turn)", "word " * 5000)
    assert (end.outcome, end.error_kind) == ("error", "overflow")
    assert not server.requests


@pytest.mark.parametrize(("prompt_tokens", "factor"), [(1, 3 / 4), (10**6, 3 / 2)])
async def test_the_estimate_is_corrected_by_the_models_count_within_bounds(
    agent, server, prompt_tokens, factor
):
    server.script(reply("a", prompt_tokens=prompt_tokens), "b")
    session, _ = await agent.turn("(model-turn) (model-turn)", "word " * 5000)
    first, second = of(session, ev.LlmReq)
    assert second.tokens == pytest.approx(first.tokens * factor, rel=0.01)
