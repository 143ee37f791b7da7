"""Serve a branch's primitives to the interpreter."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from nodwyn.errors import UsageError
from nodwyn.interpreter.values import Value
from nodwyn.scripting.branch import Branch
from nodwyn.scripting.primitives.registry import PRIMITIVES
from nodwyn.scripting.tracing import traced
from nodwyn.scripting.world import World


class BranchHost:
    """`resources` are the session's parts, by the types with which primitives ask for them."""

    def __init__(self, branch: Branch, world: World, resources: Mapping[type, object]) -> None:
        self.branch = branch
        self._world = world
        self._resources = resources

    async def call(self, name: str, args: list[Value], where: Callable[[], str]) -> Value:
        branch, primitive = self.branch, PRIMITIVES[name]
        branch.steps += 1
        branch.job.budget.before_host_call()
        if primitive.acts and not branch.job.is_turn:
            raise UsageError(
                f"{name} works only during a turn, not while a file loads; "
                "call it from a procedure such as agent-turn"
            )
        branch.where = where
        calling = partial(primitive.call, branch, self._resources, args)
        value = await (traced(branch, name, args, calling) if branch.job.is_traced else calling())
        if not branch.path:
            self._world.stepped(branch.steps)
        return value

    def display(self, text: str) -> None:
        self.branch.display(text)

    @contextmanager
    def branches(self, count: int) -> Iterator[list["BranchHost"]]:
        with self.branch.fork(count) as branches:
            yield [BranchHost(branch, self._world, self._resources) for branch in branches]
