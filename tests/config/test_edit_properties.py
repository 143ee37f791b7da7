"""No edit loses a byte that it was not asked to change, however the file is commented."""

import itertools
import json
import re

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from nodwyn.config import edit
from nodwyn.config.load import LiveConfig

VALUES = {
    "num_ctx": st.integers(4096, 99999),
    "temperature": st.sampled_from([0.2, 1]),
    "price_input": st.sampled_from([3, 0.15]),
    "description": st.sampled_from(["a # b", "[control]", "é"]),
    "labels": st.lists(st.sampled_from("abcd"), min_size=1, unique=True),
}
NAMES = ["control", "one", "two"]


@st.composite
def files(draw):
    """The lines, each with the table and the key to which it belongs. Every comment is unique."""
    numbers, lines = itertools.count(), [(None, None, "# The file."), (None, None, "")]

    def comment():
        return f"# note {next(numbers)}." if draw(st.booleans()) else ""

    tables = {
        name: {"server": "s", "model": f"id-{name}"}
        | draw(st.fixed_dictionaries({}, optional=VALUES))
        for name in NAMES
    } | {"s": {"provider": "openai", "url": "http://localhost:1"}}
    for name in draw(st.permutations(list(tables))):
        header = {"control": "[control]", "s": "[servers.s]"}.get(name, f"[models.{name}]")
        lines += [
            (name, None, text) for text in (comment(), f"{header}  {comment()}".strip()) if text
        ]
        for key, value in tables[name].items():
            if above := comment():
                lines.append((name, None, above))
            written, equals = (
                [json.dumps(value, ensure_ascii=False)],
                draw(st.sampled_from([" = ", "="])),
            )
            if key == "labels" and draw(st.booleans()):
                written = ["[", *(f'  "{item}",  {comment()}'.rstrip() for item in value), "]"]
            written[0] = key + equals + written[0]
            written[-1] = f"{written[-1]}  {comment()}".rstrip()
            lines += [(name, key, text) for text in written]
        lines.append((None, None, ""))
    return lines


def changes():
    return st.fixed_dictionaries({}, optional={key: st.none() | v for key, v in VALUES.items()})


def write(home, lines, newline):
    home.config_file.write_bytes(newline.join(text for *_, text in lines).encode())
    return LiveConfig(home)()


def assert_kept(home, lines, newline, but=lambda table, key, text: False):
    """The other lines are there letter for letter, and in their order."""
    rest = iter(home.config_file.read_bytes().decode().split(newline))
    for table, key, text in lines:
        assert not text or but(table, key, text) or text in rest, text


def comments(text):
    return set(re.findall(r"# note \d+\.", text))


examples = settings(
    max_examples=30, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
)
newlines = st.sampled_from(["\n", "\r\n"])


@examples
@given(files(), newlines, st.sampled_from(NAMES), changes())
def test_an_edit_of_fields_keeps_all_other_lines_and_every_comment(
    home, lines, newline, name, fields
):
    old, before = write(home, lines, newline).model(name), home.config_file.read_text()
    if name == "control":
        edit.write_control(home, **fields)
    else:
        edit.write_model(home, name, fields)
    labels = {"labels": tuple(fields["labels"] or ())} if "labels" in fields else {}
    assert LiveConfig(home)().model(name) == replace(old, **fields | labels)
    assert_kept(home, lines, newline, lambda table, key, text: table == name and key in fields)
    assert comments(home.config_file.read_text()) == comments(before)


@examples
@given(files(), newlines, st.sampled_from([{"name": "one"}, {"server": "s", "model": "new"}]))
def test_another_default_and_back_again_loses_nothing(home, lines, newline, choice):
    old, before = write(home, lines, newline), home.config_file.read_text()
    edit.write_control(home, **choice)
    now = LiveConfig(home)().control
    if "name" in choice:
        assert now == replace(old.model("one"), name="control", same_as="one")
    else:
        assert (now.model, now.num_ctx, now.price_input) == ("new", None, None)
    edit.write_control(home, server="s", model="id-control")
    assert replace(LiveConfig(home)().control, same_as=None) == old.control
    assert_kept(
        home,
        lines,
        newline,
        lambda table, key, text: (
            table == "control" and (key in ("server", "model") or text.startswith("[control]"))
        ),
    )
    assert comments(home.config_file.read_text()) == comments(before)


@examples
@given(files(), newlines)
def test_a_removed_table_takes_its_own_comments_and_no_others(home, lines, newline):
    write(home, lines, newline)
    edit.remove_model(home, "one")
    assert_kept(home, lines, newline, lambda table, key, text: table == "one")
    own = comments("\n".join(text for table, _, text in lines if table == "one"))
    assert not own & comments(home.config_file.read_text())
