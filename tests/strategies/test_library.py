"""What holds of the whole library. `make test` runs its Scheme tests with `nodwyn test`."""

import re
from pathlib import Path

from nodwyn.errors import ModelError
from nodwyn.interpreter.sources import scheme_dir, shipped_library
from nodwyn.models.request import AskOptions
from nodwyn.scripting.docs import documented
from nodwyn.scripting.primitives import table  # noqa: F401 - declares the primitives
from nodwyn.scripting.primitives.registry import PRIMITIVES
from nodwyn.workbench.reference import reference
from nodwyn.workbench.testing.runner import find_test_files
from tests.support.scripted import call

EXAMPLES = Path(__file__).parents[2] / "examples" / "strategies"
TEST_FILES = [*find_test_files(scheme_dir() / "tests"), *find_test_files(EXAMPLES)]
STRATEGIES = sorted(
    {*(scheme_dir() / "strategies").glob("*.scm"), *EXAMPLES.glob("*.scm")} - set(TEST_FILES)
)


def defined_names():
    source = "".join(source.text for source in shipped_library())
    return re.findall(r"(?m)^\(define(?:-syntax)? \(?([^\s()]+)", source)


def test_every_shipped_file_has_scheme_tests():
    shipped = {Path(source.name).stem for source in shipped_library()}
    shipped |= {file.stem for file in STRATEGIES}
    assert shipped == {file.name.removesuffix("-test.scm") for file in TEST_FILES}


def test_the_loop_and_each_strategy_fit_on_a_screen():
    for file in [scheme_dir() / "loop.scm", *STRATEGIES]:
        assert len(file.read_text().splitlines()) < 40 or file.stem == "small", file.name


def test_no_name_is_defined_twice_in_the_library():
    names = defined_names()
    assert len(set(names)) == len(names)
    assert not set(names) & set(PRIMITIVES)


async def test_no_other_name_of_a_users_can_break_the_library(agent, server, models):
    asked_for_by_the_host = {"agent-tool-specs", "command-specs"}
    names = set(defined_names()) - documented(shipped_library()).keys() - asked_for_by_the_host
    names |= {"loop", "work", "text", "plan", "ask", "step", "review", "helper", "first", "filter"}
    models(other={})
    server.script("Plan.", call("delegate", task="T"), "", "Done.", "The note.")
    server.script("SCORE: 9", "Helped.", model="other")
    own = "".join(f"(define {name} 'mine)" for name in sorted(names))
    session = await agent.open(own, judge="other", delegates=["other"])
    assert session.answer_of(await session.run_turn("go")) == "Done."
    assert "Compacted." in session.answer_of(await session.run_turn("/compact"))
    assert "no session" in session.answer_of(await session.run_turn("/optimize"))


async def test_sub_agent_passes_on_every_option_of_model_turn(agent):
    session = await agent.open()
    passed_on = (await session.evaluate("request-options")).strip("()").split()
    assert {*passed_on, "tools"} == set(AskOptions.__struct_encode_fields__)


async def test_model_failure_knows_every_kind_of_failed_request(agent):
    session = await agent.open()
    for kind in ModelError.KINDS:
        raised = f"""(guard (failure (#t (model-failure? failure))) (raise-error '{kind} ""))"""
        assert await session.evaluate(raised) == "#t", kind


def test_the_reference_is_current():
    page = (Path(__file__).parents[2] / "docs" / "reference.md").read_text()
    assert page == reference(), "run: python -m nodwyn.workbench.reference > docs/reference.md"


def test_the_reference_has_every_primitive():
    page = reference()
    assert [
        name for name, known in PRIMITIVES.items() if f"**`{known.signature}`**" not in page
    ] == []
