"""Changes to a line of JSON that keep it JSON."""

import json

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
