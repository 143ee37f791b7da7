"""Run one target under atheris: `python -m tests.soak.fuzzer TARGET [libFuzzer's options]`.

To try an input that failed again, give its file in place of the options.
"""

import json
import os
import random
import sys
import tempfile
from pathlib import Path

import atheris

ODD_VALUES = [
    *(None, True, False, 0, 1, 2, -1, 2**31, 2**63, 10**30, 10**400, 0.5, 1e308),
    *("", " ", "\0", "\x1b[2J", "\ud83d", "é🙂\n", "{", "{}", "[]", "../x", "http://[", "x" * 3000),
    *([], [None], [[]], [0], [""], {}, [{}], {"": None}, {"1": ""}),
]


def slots(value):
    """Each (container, key) in a JSON value."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def change_a_value(line, choose):
    prefix, brace, rest = line.partition(b"{")
    document = json.loads(brace + rest)
    container, key = choose.choice(list(slots(document)))
    if choose.random() < 0.15:
        del container[key]
    elif type(container[key]) is int and choose.random() < 0.6:
        container[key] = choose.randrange(container[key] % 200 + 5)
    else:
        alike = [odd for odd in ODD_VALUES if type(odd) is type(container[key])]
        container[key] = choose.choice(choose.choice([alike, ODD_VALUES]))
    return prefix + json.dumps(document).encode()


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
