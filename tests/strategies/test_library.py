"""The library's own Scheme tests, and its documentation."""

import re
from pathlib import Path

import pytest

from nodwyn.interpreter.sources import scheme_dir, shipped_library
from nodwyn.session.primitives import table  # noqa: F401 - declares the primitives
from nodwyn.session.primitives.registry import PRIMITIVES
from nodwyn.workbench.reference import reference
from nodwyn.workbench.testing import find_test_files, run_file

TEST_FILES = find_test_files(scheme_dir() / "tests")
STRATEGIES = sorted((scheme_dir() / "strategies").glob("*.scm"))


@pytest.mark.parametrize("file", TEST_FILES, ids=lambda file: file.name)
async def test_the_scheme_tests_pass(file):
    verdicts = []
    await run_file(file, "", verdicts.append)
    assert verdicts
    assert [verdict for verdict in verdicts if verdict.failure is not None] == []


def test_every_shipped_file_has_scheme_tests():
    shipped = {Path(source.name).stem for source in shipped_library()}
    shipped |= {file.stem for file in STRATEGIES}
    assert shipped == {file.name.removesuffix("-test.scm") for file in TEST_FILES}


def test_the_loop_and_each_strategy_fit_on_a_screen():
    for file in [scheme_dir() / "loop.scm", *STRATEGIES]:
        assert len(file.read_text().splitlines()) < 40, file.name


def test_no_name_is_defined_twice_in_the_library():
    source = "".join(source.text for source in shipped_library())
    names = re.findall(r"(?m)^\(define(?:-syntax)? \(?([^\s()]+)", source)
    assert len(set(names)) == len(names)
    assert not set(names) & set(PRIMITIVES)


def test_the_reference_is_current():
    page = (Path(__file__).parents[2] / "docs" / "reference.md").read_text()
    assert page == reference(), "run: python -m nodwyn.workbench.reference > docs/reference.md"


def test_the_reference_has_every_primitive():
    page = reference()
    assert [
        name for name, known in PRIMITIVES.items() if f"**`{known.signature}`**" not in page
    ] == []
