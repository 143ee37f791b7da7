"""Inherited contexts, elided results, revised replies, and rewinding."""

import pytest

from nodwyn.errors import UsageError
from nodwyn.log import events as ev
from tests.support.harness import assert_each_call_has_one_result, of, texts
from tests.support.scripted import call, reply

READ = call("fs-read", path="a.txt")
RUN = "(map (lambda (result) (assoc-ref result 'id)) (run-tools (reply-calls (model-turn))))"
INHERIT = """(narrow-context #f "twin" '((inherit . #t)))"""


@pytest.fixture(autouse=True)
def file_to_read(project):
    (project / "a.txt").write_text("the original text")


async def test_branches_that_inherit_share_the_prefix_and_leave_no_trace(agent, server):
    server.script(READ)
    server.always("ok")
    ask = '(lambda () {} (add-message "{}") (model-turn))'.format
    await agent.turn(f"{RUN} (parallel {ask(INHERIT, 'one')} {ask(INHERIT, 'two')}) (model-turn)")
    _, one, two, last = (request.messages for request in server.requests)
    assert one[: len(last)] == two[: len(last)] == last
    assert {one[-1]["content"], two[-1]["content"]} == {"one", "two"}


async def test_a_helper_inherits_all_but_the_reply_whose_call_it_answers(agent, server):
    server.script(reply("Asking.", [READ]), "ok")
    await agent.turn(f"(model-turn) {INHERIT} (model-turn)")
    assert server.requests[1].messages == server.requests[0].messages


async def test_an_elision_holds_in_its_own_context_and_after_a_resume(agent, server):
    server.script(READ)
    server.always("ok")
    session, _ = await agent.turn(f"""
        (if (equal? request "go")
            (let ((ids {RUN}))
              {INHERIT} (elide-results ids "inner") (model-turn) (fold-context)
              (model-turn)
              (elide-results ids "outer") (elide-results ids "outer")))
        (model-turn)""")
    await (await agent.resume(session)).run_turn("again")
    results = [dict(texts(request))["tool"] for request in server.requests[1:]]
    assert "the original text" in results[1]
    assert [results[0], *results[2:]] == ["inner", "outer", "outer"]
    assert len(of(session, ev.ContextElide)) == 2


async def test_a_result_filtered_while_its_sibling_waits_is_never_sent(agent, server):
    server.script(reply("", [READ, call("fs-search")]), "ok")
    await agent.turn("""
        (narrow-context #f)
        (add-message "go")
        (let ((calls (reply-calls (model-turn))))
          (run-tools (list (first calls)))
          (elide-results (list (assoc-ref (first calls) 'id)) "filtered")
          (run-tools (cdr calls)))
        (widen)
        (model-turn)""")
    assert [text for role, text in texts(server.requests[1]) if role == "tool"] == [
        "filtered",
        "a.txt",
    ]


async def test_a_revised_reply_stands_for_the_original_and_its_calls_run(agent, server):
    server.script(
        reply("I read it, and all is well.", [call("fs-search")]), "<think>hm</think>Yes."
    )
    session, end = await agent.turn(r"""
        (model-turn)
        (run-tools (reply-calls (revise-reply '((content . "")
                                                (calls ("fs-read" "{\"path\": \"a.txt\"}"))))))
        (model-turn)
        (reply-text (revise-reply '((content . "Yes.") (thinking . "hm"))))""")
    *_, said, result = server.requests[1].messages
    assert (said["content"] or "", said["tool_calls"][0]["function"]["name"]) == ("", "fs-read")
    assert "the original text" in result["content"]
    assert session.answer_of(end) == "Yes."
    assert of(session, ev.LlmResp)[0].content == "I read it, and all is well."
    assert_each_call_has_one_result(session.events)


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ('(elide-results \'("nothing"))', "no model made a call nothing"),
        ("(elide-results (map cdar (reply-calls (model-turn))))", "has no result yet"),
        ("(revise-reply '())", "straight after model-turn"),
        (f"{RUN} (revise-reply '((calls)))", "have begun"),
        ("""(narrow-context #f "helper" '((folds . #t))) (widen)""", "must stay out"),
        (
            """(let ((outer (narrow-context #f))) (narrow-context #f "h" '((folds . #t)))
              (widen outer))""",
            "must stay out",
        ),
        ("(parallel (lambda () (widen (narrow-context #f))))", "must stay out"),
    ],
)
async def test_misuse_says_what_is_wrong(agent, server, body, advice):
    server.always(READ)
    _, end = await agent.turn(body)
    assert advice in end.error


async def test_widening_inside_a_helper_keeps_its_work_out_of_the_conversation(agent, server):
    server.always("ok")
    await agent.turn("""
        (with-folded-context (#f "helper")
          (let ((inner (narrow-context #f))) (add-message "private") (widen inner))
          (model-turn))
        (model-turn)""")
    assert [b"private" in request.body for request in server.requests] == [True, False]


async def test_messages_keep_their_origin_whatever_their_text(agent):
    session = await agent.open("""
        (define (handle-message request)
          (add-message "one")
          (add-message "two" "plan")
          (narrow-context #f "copy" `((messages ,@(message-records))))
          (concat (map (lambda (one) (assoc-ref one 'origin)) (message-records))))""")
    await session.attach("note.txt", b"text", confirmed=True)
    end = await session.run_turn("[Attached file: not really]")
    assert end.answer == '("attachment" "user" "strategy" "plan")'


async def test_a_rewind_goes_back_past_a_compaction_and_outlasts_a_resume(agent, server):
    server.always("ok")
    session = await agent.open()
    await session.run_turn("first")
    await session.attach("note.txt", b"goes with the second", confirmed=True)
    await session.run_turn("second")
    await session.evaluate("""(narrow-context #f "c" '((lasting . #t) (messages "a note")))""")
    await session.run_turn("third")
    first, second, third = session.rewind_points()
    async with session.changing():
        assert session.rewind(second.seq).text == "second"
        with pytest.raises(UsageError, match="not one of your messages"):
            session.rewind(third.seq)
    session = await agent.resume(session)
    await session.run_turn("instead")
    assert texts(server.requests[-1])[1:] == [
        ("user", "first"),
        ("assistant", "ok"),
        ("user", "instead"),
    ]
    async with session.changing():
        session.rewind(first.seq)
    await session.run_turn("afresh")
    assert texts(server.requests[-1])[1:] == [("user", "afresh")]
    assert len(of(session, ev.UserMsg)) == 5


async def test_a_turn_that_a_command_began_can_be_rewound(agent, server):
    server.always("ok")
    session = await agent.open('(define-command "do" give-task)')
    await session.run_turn("/do the task")
    async with session.changing():
        assert session.rewind(session.rewind_points()[0].seq).text == "/do the task"
    await session.run_turn("instead")
    assert texts(server.requests[-1])[1:] == [("user", "instead")]


async def test_a_rewind_into_plan_mode_tells_the_model_again_that_it_has_ended(agent, server):
    server.always("Ok.")
    session = await agent.open(mode="plan")
    await session.run_turn("plan it")
    session.resources.approvals.set_mode("auto")
    await session.run_turn("do it")
    async with session.changing():
        session.rewind(session.rewind_points()[0].seq)
    await session.run_turn("just do it")
    said = texts(server.requests[-1])[-1][1]
    assert said.rfind("Plan mode has ended") > said.rfind("is read-only") >= 0
