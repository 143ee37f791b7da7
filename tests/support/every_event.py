"""A made-up session that has an event of every kind, and what a screen must say of each."""

from nodwyn.log import events as ev

SHAPE = ev.Shape("openai", "http://127.0.0.1:1/v1", "some-model", 1, {})
PATCH = "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-before sed\n+after sed\n"


def story():
    """The events, and the words that show them, as (kind, words). Bookkeeping has no words."""
    events, said = [], []

    def add(event, *words):
        event.seq, event.ts = len(events) + 1, 1e9
        events.append(event)
        said.extend((event.__struct_config__.tag, each) for each in words)
        return event.seq

    def ask(ctx=0):
        return add(ev.LlmReq("control", "", 1, 1, 1, SHAPE, ctx=ctx))

    add(ev.SessionStart(ev.FORMAT, "abc123", "/work"))
    add(ev.SessionStrategy("digest", []))
    add(ev.SessionResume())
    add(ev.SessionModel(ev.ModelInForce(model="other-model"), "passkey"), "other-model")
    add(ev.SessionDelegates(["cheap"]), "cheap")
    add(ev.SessionMode("plan", "invite"), "plan, from an invited device")
    add(ev.SessionFolders(["/work/beside"]), "/work/beside")
    notes = add(ev.Attach("notes.txt", "text/plain", 2, "near:1", "hi"), "notes.txt")
    add(ev.AttachRemoved(notes), "removed")
    first = add(ev.UserMsg("rename it"), "rename it")
    add(ev.UserWithdrawn())
    add(ev.SessionPrompt("You are.", []))
    add(ev.Observed("k", "a\nb\n", shown=("project-read", "AGENTS.md")), "strategy", "AGENTS.md")
    add(ev.HarnessMsg("keep going", "nudge"), "keep going")
    add(ev.ModelQueued(ev.Choice(name="next-model"), "local"), "next-model")
    add(ev.EgressCheck("far:4", "POST", False, reason="not in your config"), "far:4")
    add(ev.LlmError(ask(), "server", "it is busy", retry_in=1), "it is busy")

    written = add(ev.LlmResp(ask(), "stop", "I will. <tool_call>"), "I will.")
    sed = ev.Call("c1", "shell-exec", '{"command": "sed -i s/a/b/ x"}')
    add(ev.LlmRevised(written, "I will.", calls=[sed]), "revised", "sed -i s/a/b/ x")
    add(ev.ToolStart("c1"))
    question = add(ev.Confirm("host", "Reach far:3?", always="far:3", everywhere=True), "far:3")
    add(ev.ConfirmAnswer(question, "no", "local", "use the mirror"), "use the mirror")
    files = [
        ev.FileChange("x", "modified", 1, 1, diff=PATCH),
        ev.FileChange("logo.png", "removed", binary=True),
    ]
    add(ev.FilesChanged(first, call="c1", files=files, unclear=True), "logo.png", "not clear who")
    result = ev.ToolResult("c1", "[exit 3]", "error", PATCH, 3, trailer=1, refused=["No /etc."])
    add(result, "exit 3", "No /etc.")

    add(ev.ToolCall(ev.Call("c2", "shell-exec", '{"command": "make lint"}')), "make lint")
    add(ev.ToolResult("c2", "[exit 0]", exit=0, by="strategy", trailer=1))
    add(ev.ContextElide(["c1"], "gone"), "replaced 1 result")
    helper = add(ev.ContextNarrow(agent="reviewer", folds=True), "reviewer")
    add(ev.LlmResp(ask(helper), "stop", "Fine.", ctx=helper))
    add(ev.ContextFold(ctx=helper))
    add(ev.ContextWiden())
    add(ev.LlmCut(ask(), "Half a thou"), "Half a thou")
    add(ev.Note("nearly there"), "nearly there")
    queued = add(ev.UserQueued("and then this"))
    add(ev.UserDropped([queued]), "not sent: and then this")
    add(ev.TurnEnd("limit", error="the rounds ran out"), "the rounds ran out")

    add(ev.FilesUndo("undo", "", ""))
    add(ev.FilesRestored("undo", ["x"], ["made.txt"]), "removed made.txt")
    add(ev.Rewind(first, 1), "went back")
    add(ev.Eval("(+ 1 2)", "eval"), "(+ 1 2)")
    return events, said


def unsaid(said, text, *, but=()):
    """What a screen's text lacks, apart from the kinds that are shown elsewhere on that screen."""
    return [pair for pair in said if pair[0] not in but and pair[1].lower() not in text.lower()]


def unworded(events, text):
    """The kinds that were shown as their bare fields."""
    kinds = {event.__struct_config__.tag for event in events}
    return {kind for kind in kinds if "." in kind and f"{kind}: " in text}
