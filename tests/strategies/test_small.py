"""`--strategy small` on real files and test runners. The model is scripted."""

import json
import re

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
CORRECTIONS = {"result -= item": "result += item", "return word.lower()": "return word.upper()"}


def correct_a_line(request):
    """A model that can only correct one of the lines above, and otherwise makes things worse."""
    question = texts(request)[-1][1]
    for line, corrected in CORRECTIONS.items():
        if line in question:
            return json.dumps({"line": line, "corrected": corrected})
    line = re.findall(r"return .*", question) or [""]
    return json.dumps({"line": line[0], "corrected": "return ("})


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
