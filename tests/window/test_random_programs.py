"""Random strategies, checked against a naive window that is a stack of lists of tokens."""

import itertools
import random
import re
import threading

import pytest

from nodwyn.log import events as ev
from tests.support.harness import assert_each_call_has_one_result, of, until
from tests.support.scripted import call, reply, unpaired

TOKEN = re.compile(r"\b(?:said|reply|result)-\d+")
PADDING = " pad" * 220


class Frame:
    def __init__(self, lasting=False, folds=False, handle=None):
        self.tokens, self.waiting = [], None
        self.lasting, self.folds, self.handle = lasting, folds, handle
        self.inherited = []

    @property
    def window(self):
        return self.inherited + self.tokens


class Author:
    """Writes a random program, keeping the windows that it should produce."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = itertools.count()
        self.stack = [Frame()]
        self.expected = {}  # by the request's last token
        self.required = set()
        self.steps = {}
        self.hold = threading.Event()

    def turn(self):
        request = f"said-{next(self.numbers)}"
        self.stack[0].tokens.append(request)
        code = self.block(self.stack, 12, depth=0, certain=True)
        ending = self.random.choice(["done", "done", "error", "stopped"])
        last = None
        if ending == "error":
            code.append('(error "planned")')
        elif ending == "stopped":
            code.append(self.narrow(self.stack))
            last, say = self.say(self.stack[-1])
            self.expect(last, self.stack[-1], certain=True)
            self.steps[last] = reply("never", hold=self.hold)
            code += [say, "(model-turn)"]
        else:
            code.append('""')
        self.end_turn()
        return request, " ".join(code), ending, last

    def end_turn(self):
        stack = self.stack
        for at in range(1, len(stack)):
            if stack[at].folds or stack[at - 1].waiting:
                del stack[at:]
                break
        base = len(list(itertools.takewhile(lambda frame: frame.lasting, stack[1:])))
        kept = Frame()
        kept.tokens = stack[base].window + [t for frame in stack[base + 1 :] for t in frame.tokens]
        self.stack = [kept]

    def block(self, stack, length, depth, certain):
        code = []
        for _ in range(self.random.randint(1, length)):
            frame, moves = stack[-1], ["narrow"]
            moves += ["answer"] * 3 if frame.waiting else ["ask"] * 4 + ["say"]
            moves += ["fold"] * 2 * (len(stack) > 1) + ["parallel"] * (depth < 2)
            can_widen = not any(open_.waiting or open_.folds for open_ in stack)
            moves += ["widen"] * (depth == 0 and can_widen)
            match self.random.choice(moves):
                case "narrow":
                    code.append(self.narrow(stack))
                case "say":
                    code.append(self.say(frame)[1])
                case "ask":
                    code.append(self.ask(frame, certain))
                case "answer":
                    code.append(self.answer(frame))
                case "fold":
                    at = self.random.randrange(1, len(stack))
                    code.append(f"(fold-context (recall {stack[at].handle}))")
                    del stack[at:]
                case "widen":
                    stack[0].tokens = [token for open_ in stack for token in open_.tokens]
                    del stack[1:]
                    code.append("(widen)")
                case "parallel":
                    code.append(self.parallel(depth, certain))
        return code

    def narrow(self, stack):
        kind = self.random.choice(["plain", "lasting", "lasting", "folds"])
        stack.append(frame := Frame(kind == "lasting", kind == "folds", next(self.numbers)))
        options = "" if kind == "plain" else f"({kind} . #t)"
        if self.random.random() < 0.4:
            around = stack[-2]
            frame.inherited = around.window[: -1 if around.waiting else None]
            options += " (inherit . #t)"
        return f'(keep {frame.handle} (narrow-context "system" "{kind}" \'({options})))'

    def say(self, frame):
        frame.tokens.append(token := f"said-{next(self.numbers)}")
        return token, f'(add-message "{token}")'

    def expect(self, last, frame, certain):
        self.expected[last] = frame.window
        self.required |= {last} if certain else set()

    def ask(self, frame, certain):
        last, say = self.say(frame)
        self.expect(last, frame, certain)
        number, count = next(self.numbers), self.random.choice([0, 1, 2, 3])
        frame.tokens.append(f"reply-{number}")
        frame.waiting = (number, count) if count else None
        self.steps[last] = reply(f"reply-{number}{PADDING}", [call("fs-read", path="x")] * count)
        return f"{say} (keep {number} (assoc-ref (model-turn) 'tool-calls))"

    def answer(self, frame):
        (number, count), frame.waiting = frame.waiting, None
        results = [f"result-{next(self.numbers)}" for _ in range(count)]
        how = self.random.choice(["run", "in turn", "side by side"])
        if how == "run":
            return f"(run-tools (recall {number}))"
        frame.tokens += results
        answers = [
            f'(answer-call (list-ref (recall {number}) {at}) "{result}{PADDING}")'
            for at, result in enumerate(results)
        ]
        self.random.shuffle(answers)
        if how == "in turn":
            return " ".join(answers)
        return f"(parallel {' '.join(f'(lambda () {answer})' for answer in answers)})"

    def parallel(self, depth, certain):
        fails, thunks = self.random.random() < 0.3, []
        for _ in range(self.random.randint(1, 3)):
            body = self.block([Frame()], 4, depth + 1, certain and not fails)
            thunks.append(f'(lambda () (narrow-context "branch") {" ".join(body)} #t)')
        if fails:
            thunks[-1] = thunks[-1].removesuffix("#t)") + "(raise 'planned))"
        return f"(guard (e ((eq? e 'planned) #f)) (parallel {' '.join(thunks)}))"


def tokens_of(request):
    return TOKEN.findall(" ".join(message.get("content") or "" for message in request.messages))


async def play(seed, agent, server, configure):
    trimming = seed % 2
    configure(num_ctx=4000 if trimming else 10**6)
    author = Author(seed)
    turns = [author.turn() for _ in range(4)]
    clauses = " ".join(f'((equal? request "{request}") {code})' for request, code, *_ in turns)
    session = await agent.open(f"""
        (define kept '())
        (define (keep key value) (set! kept (alist-cons key value kept)))
        (define (recall key) (cdr (assv key kept)))
        (define (agent-turn request) (cond {clauses}))""")
    server.always(lambda request: author.steps[tokens_of(request)[-1]])

    for request, _, ending, last in turns:
        session.send(request)
        if last:
            await until(lambda last=last: any(last in tokens_of(r) for r in server.requests))
            session.abort()
        await session.idle()
        assert of(session, ev.TurnEnd)[-1].outcome == ending, of(session, ev.TurnEnd)[-1].error
        if author.random.random() < 0.3:
            session = await agent.resume(session)

    for request in server.requests:
        sent = tokens_of(request)
        expected = author.expected[sent[-1]]
        if trimming:  # what is left keeps its order, and no message is ever among what went
            expected = [token for token in expected if token in sent or token.startswith("said")]
        assert sent == expected
        assert unpaired(request.messages) is None
    assert author.required <= {tokens_of(request)[-1] for request in server.requests}
    assert_each_call_has_one_result(session.events)


@pytest.mark.parametrize("seed", range(24))
async def test_every_window_matches_the_naive_one(seed, agent, server, configure):
    await play(seed, agent, server, configure)  # the `home` fixture replays and reruns the log
