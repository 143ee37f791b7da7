"""A small host, for tests of the interpreter alone."""

import os
from contextlib import contextmanager

import trio

from nodwyn.errors import Halt, Refused
from nodwyn.interpreter.machine import Interpreter
from nodwyn.interpreter.sources import Source

SLOWDOWN = int(os.environ.get("NODWYN_SLOWDOWN", 1))  # of an emulated processor


class Host:
    """Each public coroutine is a primitive."""

    PRIMITIVES = ("echo", "note", "refuse", "halt", "crash", "wait", "hang", "where", "reenter")

    def __init__(self, scheme, branch=()):
        self.scheme = scheme
        self.branch = branch

    async def call(self, name, args, where):
        return where() if name == "where" else await getattr(self, name)(*args)

    def display(self, text):
        self.scheme.output += text

    @contextmanager
    def branches(self, count):
        yield [Host(self.scheme, (*self.branch, index)) for index in range(count)]

    async def echo(self, value):
        return value

    async def note(self, value):
        self.scheme.notes.append(value)
        self.scheme.branches.append(self.branch)

    async def refuse(self):
        raise Refused("not allowed", kind="egress")

    async def halt(self):
        raise Halt("the budget is spent")

    async def crash(self):
        raise KeyError("a bug in the host")

    async def wait(self, passes):
        for _ in range(passes):
            await trio.lowlevel.checkpoint()

    async def hang(self):
        self.scheme.hanging.set()
        await trio.sleep_forever()

    async def reenter(self, name):
        return await self.scheme.interpreter.call(name, [], self)


class Scheme:
    def __init__(self, lockstep=False):
        self.interpreter = Interpreter(Host.PRIMITIVES, lockstep=lockstep)
        self.host = Host(self)
        self.output = ""
        self.notes = []
        self.branches = []
        self.hanging = trio.Event()

    async def __call__(self, text, name="mine.scm"):
        return await self.interpreter.load(Source(name, text), self.host)

    async def call(self, name, *args):
        return await self.interpreter.call(name, args, self.host)
