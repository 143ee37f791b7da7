"""Run one target under atheris: `python -m tests.soak.fuzzer TARGET [libFuzzer's options]`.

To try an input that failed again, give its file in place of the options.
"""

import os
import random
import sys
import tempfile
from pathlib import Path

import atheris

from tests.soak.mutations import change_a_value


def mutate(data, most, seed):
    """Changed bytes are seldom JSON, so most changes are to a line's place or to one value."""
    choose, lines = random.Random(seed), data.split(b"\n")
    here, there = choose.randrange(len(lines)), choose.randrange(len(lines))
    match choose.randrange(10):
        case 0:
            lines.insert(there, lines[here])
        case 1:
            lines.insert(there, lines.pop(here))
        case 2:
            del lines[here]
        case 3 | 4 | 5:
            return atheris.Mutate(data, most)
        case _:
            try:
                lines[here] = change_a_value(lines[here], choose)
            except (ValueError, IndexError, RecursionError):
                return atheris.Mutate(data, most)
    return b"\n".join(lines)[:most]


def main(name, *options):
    scratch = Path(tempfile.mkdtemp())
    os.environ["NODWYN_HOME"] = tempfile.mkdtemp()
    with atheris.instrument_imports(include=["nodwyn"]):
        from tests.soak.fuzz_targets import TARGETS

        seeds, attempt = TARGETS[name]()
        for seed in seeds:  # this also brings in what is imported on first use
            attempt(seed)
    corpus = scratch / "corpus"
    corpus.mkdir()
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)
    if all(option.startswith("-") for option in options):
        options = ("-seed=1", *options, str(corpus))
    atheris.Setup([sys.argv[0], *options], attempt, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
