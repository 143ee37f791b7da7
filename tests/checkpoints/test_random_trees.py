"""Undo gives back every byte, and redo the reverse. tests/soak/ runs many more of these cases."""

import random

import pytest

from tests.checkpoints.cases import make_repositories, plant, run_case
from tests.checkpoints.rig import open_rig


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    make_repositories(folder := tmp_path_factory.mktemp("repository"))
    return folder


@pytest.mark.parametrize("seed", range(24))
async def test_undo_and_redo_give_back_every_byte(seed, paths, tmp_path, repository):
    plant(random.Random(seed), tmp_path / "project", repository)
    async with open_rig(paths, tmp_path / "project", sandboxed=seed % 4 == 0) as rig:
        assert await run_case(seed, rig)
