"""A session in Harbor's format. tests/soak/test_harbor.py has Harbor itself validate one."""

from nodwyn.workbench.harbor.trajectory import Trajectory
from tests.support.scripted import raw_call, reply

TURN = """(call-tool "fs-write" '((path . "a") (content . "text")))
  (model-turn)
  (run-calls (reply-calls
    (revise-reply '((content . "") (calls ("fs-read" "{\\"path\\":\\"a\\"}"))))))
  (run-calls (reply-calls (model-turn)))
  "done" """


async def test_each_call_has_its_result_in_the_step_that_made_it(agent, server):
    server.script(
        reply("read a", prompt_tokens=100, cached_tokens=40),
        reply(calls=[raw_call("fs-read", '{"path":')], prompt_tokens=200),
    )
    session, _ = await agent.turn(TURN)
    trajectory = Trajectory(session.events).as_json("1")
    own, revised, broken = (step for step in trajectory["steps"] if step["source"] == "agent")
    assert (own["llm_call_count"], "metrics" in own) == (0, False)
    assert (revised["extra"]["as_written"], revised["model_name"]) == ("read a", "scripted")
    for step, arguments, words in [
        (own, {"path": "a", "content": "text"}, "Created a"),
        (revised, {"path": "a"}, "text"),
        (broken, {"unparsed": '{"path":'}, "Bad arguments"),
    ]:
        [made], [result] = step["tool_calls"], step["observation"]["results"]
        assert (made["arguments"], made["tool_call_id"]) == (arguments, result["source_call_id"])
        assert words in result["content"]
    totals = trajectory["final_metrics"]
    assert (totals["total_prompt_tokens"], totals["total_cached_tokens"]) == (300, 40)
    assert (totals["total_cost_usd"], trajectory["extra"]["outcome"]) == (None, "done")
