import pytest

from nodwyn.config.paths import Paths
from tests.checkpoints.rig import open_rig


@pytest.fixture
def paths(tmp_path):
    return Paths.under(tmp_path / "nodwyn")


@pytest.fixture
async def rig(paths, project):
    async with open_rig(paths, project) as opened:
        yield opened
