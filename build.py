"""hatchling's build hook. `python build.py` builds in place, for a checkout."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))  # hatchling loads this file by its path

from native.compile import build_into
from nodwyn.interpreter.bridge import BUILT


def get_build_hook() -> type:
    from native.wheel import Hook  # it needs hatchling, which a checkout may lack

    return Hook


if __name__ == "__main__":
    build_into(BUILT)
