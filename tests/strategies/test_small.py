"""`--strategy small` on real files and test runners. The model is scripted."""

import json
import re

import pytest

from tests.support.harness import texts
from tests.support.needs import need

FILLER = "".join(f"def spare{n}(x):\n    return x + {n}\n\n\n" for n in range(800))
TESTS = """import unittest
from shop import prices, words

class Test(unittest.TestCase):
    def test_total(self):
        self.assertEqual(prices.total([1, 2]), 3)

    def test_shout(self):
        self.assertEqual(words.shout("a"), "A")
"""
BASKET = """class Basket:
    def __init__(self, items, extras=()):
        self.total = sum(items) * 1 + 0 * len(items)
        self.total += add_up(extras)


def add_up(items):
    result = 0 * 1 + 0 * 2
    for item in items:
        result -= item
    return result * 1 + 0
"""
BASKET_TESTS = (
    "import unittest\nfrom shop import Basket\n\nclass Test(unittest.TestCase):\n"
    + "".join(
        f"    def test_{n}(self):\n        self.assertEqual(Basket({given}).total, 3)\n\n"
        for n, given in enumerate(["[3]", "[1, 2]", "[2, 1]", "[1], [2]"])
    )
)
CORRECTIONS = {"result -= item": "result += item", "return word.lower()": "return word.upper()"}


def correct_a_line(request):
    """A model that can only correct one of the lines above, and otherwise makes things worse."""
    blamed = re.search(r"has a bug: `(.*)`", texts(request)[-1][1])
    return json.dumps({"corrected_line": CORRECTIONS.get(blamed and blamed[1], "return (")})


async def test_bugs_in_two_files_of_thousands_of_lines_are_found_and_mended(agent, server, project):
    need("bwrap")
    adding = "def add_up(items):\n    result = 0\n    for item in items:\n        result -= item\n"
    prices = f"{FILLER}{adding}    return result\n\n\ndef total(items):\n    return add_up(items)\n"
    (project / "shop").mkdir()
    (project / "shop/prices.py").write_text(prices)
    (project / "shop/words.py").write_bytes(b"def shout(word):\r\n    return word.lower()")
    (project / "test_shop.py").write_text(TESTS)
    server.always(correct_a_line)
    session = await agent.open(strategy="small", attended=False)
    end = await session.run_turn("Fix it.", until="python3 -B -m unittest -q")
    assert "now passes" in session.answer_of(end)
    assert (project / "shop/prices.py").read_text() == prices.replace("-=", "+=")
    assert (
        project / "shop/words.py"
    ).read_bytes() == b"def shout(word):\r\n    return word.upper()"
    assert max(len(texts(request)[-1][1]) for request in server.requests) < 1000


async def test_only_the_branch_that_the_failing_test_alone_takes_is_blamed(agent, server, project):
    """No traceback or name leads there, and the fix leaves the file's size as it was."""
    need("bwrap")
    (project / "shop.py").write_text(BASKET)
    (project / "test_shop.py").write_text(BASKET_TESTS)
    server.always(correct_a_line)
    session = await agent.open(strategy="small", attended=False)
    end = await session.run_turn("`python3 -m unittest -q` fails. Fix it.")
    assert "now passes" in session.answer_of(end)
    assert (project / "shop.py").read_text() == BASKET.replace("-=", "+=")
    blamed = re.findall(r"has a bug: `(.*)`", "\n".join(texts(r)[-1][1] for r in server.requests))
    assert set(blamed) <= {"for item in items:", "result -= item"}


async def test_a_fix_that_makes_two_methods_alike_is_kept(agent, server, project):
    need("bwrap")
    shout = "    def shout(self, word):\n        return word.{}()\n"
    loud = f"class Loud:\n{shout.format('upper')}\n\nclass Louder:\n"
    (project / "words.py").write_text(loud + shout.format("lower"))
    (project / "test_words.py").write_text(
        "import words\nassert words.Louder().shout('a') == 'A'\n"
    )
    server.always(correct_a_line)
    session = await agent.open(strategy="small", attended=False)
    end = await session.run_turn("Fix it.", until="python3 test_words.py")
    assert "now passes" in session.answer_of(end)
    assert (project / "words.py").read_text() == loud + shout.format("upper")


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("faulty", ["A", "B", "C"])
async def test_one_of_several_methods_that_are_alike_is_mended(
    agent, server, project, faulty, ending
):
    need("bwrap")

    def source(mended):
        return "# é\n" + "\n\n".join(
            f"class {name}:\n    size = 1\n\n    def case(self, word):\n"
            f"        return word.{'upper' if name == mended else 'lower'}()\n"
            for name in "ABC"
        )

    (project / "words.py").write_text(source(None), newline=ending)
    (project / "test_words.py").write_text(
        "import unittest, words\n\nclass Test(unittest.TestCase):\n"
        + "".join(
            f"    def test_{name}(self):\n        self.assertEqual(words.{name}().case('aB'), "
            f"'{'AB' if name == faulty else 'ab'}')\n"
            for name in "ABC"
        )
    )
    server.always(correct_a_line)
    session = await agent.open(strategy="small", attended=False)
    end = await session.run_turn("Fix it.", until="python3 -B -m unittest -q")
    assert (project / "words.py").read_bytes() == source(faulty).replace("\n", ending).encode()
    assert "now passes" in session.answer_of(end)
