import re
from pathlib import Path

from nodwyn.config.load import parse_config
from nodwyn.egress.secret_files import may_hold_secrets

PAGE = (Path(__file__).parents[2] / "docs/sandbox.md").read_text()


def test_the_example_settings_load():
    settings = parse_config(re.search(r"(?s)```toml\n(.*?)```", PAGE)[1], "config.toml").sandbox
    assert (settings.network, settings.env) == (None, ("DB_PASSWORD",))
    assert ("localhost", 5432) in settings.hosts


def test_each_name_in_the_list_is_a_secrets_files():
    listing = PAGE.partition("known by name:\n\n")[2].partition("\n\n")[0]
    names = re.findall(r"`(.+?)`", re.sub(r"(?s)`secrets` or.*?;", "", listing))
    assert len(names) > 20
    assert [name for name in names if not may_hold_secrets(name.replace("*", "a"))] == []
