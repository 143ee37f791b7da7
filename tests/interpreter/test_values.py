"""Values on their way across the bridge."""

import json

import pytest
import trio
from hypothesis import given
from hypothesis import strategies as st

from nodwyn.errors import UsageError
from nodwyn.interpreter import bridge
from nodwyn.interpreter.values import UNSPECIFIED, Opaque, Pair, Symbol, Vector, as_dict
from tests.support.interpreter import Scheme

words = st.text("abcxyz-?!+0é日 |", min_size=1).map(Symbol)
atoms = st.one_of(
    st.booleans(),
    st.integers(),
    st.integers(2**60, 2**65),
    st.integers(-(2**65), -(2**60)),
    st.floats(allow_nan=False),
    st.text(),
    st.binary(),
    words,
)
values = st.recursive(
    atoms,
    lambda inner: st.lists(inner) | st.lists(inner).map(Vector) | st.builds(Pair, inner, atoms),
)
documents = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
)


def typed(value):
    if isinstance(value, Pair):
        return Pair, typed(value.car), typed(value.cdr)
    return type(value), [*map(typed, value)] if isinstance(value, list) else repr(value)


@pytest.fixture(scope="module")
def through():
    """Calls a procedure in an interpreter that collects often."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bridge, "COLLECT_EVERY", 199)
        scheme = Scheme()
    trio.run(
        scheme,
        """(define (there-and-back x) (let ((copy (echo x))) (and (equal? x copy) (list copy))))
           (define (reformat text) (json-emit (json-parse text)))
           (define (pieces text part)
             (list (string-split text part) (string-contains text part) (string<? text part)))""",
    )
    yield lambda name, *args: trio.run(scheme.call, name, *args)
    scheme.interpreter.close()


@given(values)
def test_a_value_comes_back_as_it_went(through, value):
    assert typed(through("there-and-back", value)) == typed([value])


@given(documents)
def test_json_comes_back_as_it_went(through, document):
    assert json.loads(through("reformat", json.dumps(document))) == document


@given(st.text("aé\0😀"), st.text("aé\0😀", min_size=1, max_size=3))
def test_string_helpers_agree_with_python(through, text, part):
    found = text.find(part) if part in text else False
    assert typed(through("pieces", text, part)) == typed([text.split(part), found, text < part])


async def test_python_values_take_their_scheme_forms(scheme):
    given = {"a": None, "b": (1, "x"), "c": {"d": Symbol("e")}, "f": "\ud83d"}
    assert (
        await scheme.call("write-to-string", given)
        == '((a . #f) (b 1 "x") (c (d . e)) (f . "\ufffd"))'
    )


async def test_scheme_values_take_their_python_forms(scheme):
    await scheme("(define x (list '(1 2 . 3) 1/4 #\\a car (if #f #f) (utf8->string #u8(255))))")
    assert await scheme.call("x") == [
        Pair(1, Pair(2, 3)),
        0.25,
        Opaque("#\\a"),
        Opaque("#<procedure>"),
        UNSPECIFIED,
        "\ufffd",
    ]


async def test_an_alist_reads_as_a_dict(scheme):
    await scheme("""(define x '((a . 1) (b 2 3) ("c") (a . 0)))""")
    assert as_dict(await scheme.call("x")) == {"a": 1, "b": [2, 3], "c": []}


@pytest.mark.parametrize("value", [1, "ab", [1], [[]], [Pair(1, 2)], Vector()])
def test_anything_else_is_no_alist(value):
    with pytest.raises(UsageError, match="alist"):
        as_dict(value)
