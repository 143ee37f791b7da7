"""Random numbers. Each branch draws from a seed of its own, which is logged, so they rerun."""

from random import Random
from typing import Annotated

from msgspec import Meta

from nodwyn.interpreter.values import UNSPECIFIED
from nodwyn.scripting.branch import Branch
from nodwyn.scripting.observation import Observation, Observes
from nodwyn.scripting.primitives.registry import primitive
from nodwyn.scripting.world import World

_SEED = Observes(repeatable=True)


@primitive()
async def random_real(branch: Branch, world: World, /) -> float:
    """A number from 0 up to 1, but not 1. A rerun gets the same numbers, and so does each run of
    a test."""
    if branch.random is None:
        seed = await branch.observe(Observation("random-seed", "", _SEED, int), world.seed)
        branch.random = Random(f"{seed} {branch.path}")
    return branch.random.random()


@primitive()
async def random_integer(
    branch: Branch, world: World, /, count: Annotated[int, Meta(gt=0, le=2**53)]
) -> int:
    """One of the integers from 0 to COUNT - 1, drawn as `random-real` is."""
    return int(await random_real(branch, world) * count)  # only random() is stable across Pythons


@primitive()
async def seed_random(branch: Branch, /, seed: int) -> object:
    """Have this branch's numbers follow from SEED, for the rest of the turn."""
    branch.random = Random(seed)
    return UNSPECIFIED
