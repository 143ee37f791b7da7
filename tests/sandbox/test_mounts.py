import os
import random

import pytest

from nodwyn.tools.sandbox.mounts import Mounts


@pytest.mark.parametrize("seed", range(5))
def test_paths_resolve_as_the_system_resolves_them(tmp_path, seed):
    draw = random.Random(seed)
    (tmp_path / "a/b").mkdir(parents=True)
    for link in ("up", "a/up", "a/b/across"):
        (tmp_path / link).symlink_to(draw.choice(["..", "b", "gone", "/", tmp_path / "a/b"]))
    mounts, names = Mounts(), ["a", "b", "up", "across", "gone", "..", ".", ""]
    for _ in range(200):
        path = "/".join([str(tmp_path), *draw.choices(names, k=draw.randint(1, 5))])
        assert mounts.resolve(path) == os.path.realpath(path)
