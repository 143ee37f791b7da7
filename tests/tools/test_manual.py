import json
import re
from pathlib import Path

from nodwyn.config.load import parse_config
from nodwyn.tools.specs import SPECS

PAGE = (Path(__file__).parents[2] / "docs/tools.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


async def test_the_example_calls_give_the_results_shown(tools):
    calls = re.findall(r"(?m)^([\w-]+) (\{.*)\n((?:→ .*\n)+)", blocks("calls")[0])
    assert len(calls) == len(SPECS)
    for name, args, result in calls:
        assert (await tools(name, **json.loads(args))).text + "\n" == result.replace("→ ", "")


def test_the_example_settings_load():
    config = parse_config("\n".join(blocks("toml")), "config.toml")
    assert list(config.mcp) == ["time", "docs"]


def test_the_table_has_every_argument():
    for spec in SPECS:
        required = spec.parameters.get("required", [])
        names = (f"`{n}{'' if n in required else '?'}`" for n in spec.parameters["properties"])
        assert f"| `{spec.name}` | {', '.join(names)} |" in PAGE
