"""The regexp procedures, and their limits."""

import pytest
import trio

from nodwyn.interpreter import regexps
from nodwyn.interpreter.failures import SchemeError

SLOW = '(regexp-search "(a|aa)+$" (string-append (make-string 80 #\\a) "b"))'


@pytest.mark.parametrize(
    ("source", "value"),
    [
        (r'(regexp-search "(\\d+)-(x)?(\\d+)" "a 12-34")', '("12-34" "12" #f "34")'),
        ('(regexp-search "z" "abc")', "#f"),
        (r'(regexp-search "\\p{Lu}\\w+\\z" "le Été")', '("Été")'),
        (r'(regexp-search "(?is)<A>(.*?)(?=</a>)" "<a>1\n2</a>")', r'("<a>1\n2" "1\n2")'),
        (r'(regexp-search-all "(\\w)=(\\d)" "a=1 b=2")', '(("a=1" "a" "1") ("b=2" "b" "2"))'),
        (r'(regexp-search-all "f{e}|\\{{s}|x{2}" "g f{e} {{s} xx")', '(("f{e}") ("{{s}") ("xx"))'),
        ('(regexp-search-all "z" "")', "()"),
        ('(regexp-split ", *" "a, b,,c")', '("a" "b" "" "c")'),
        (r'(regexp-replace "(a)|(b)" "abc" "[\\2\\0]")', '"[a][bb]c"'),
        (r'(regexp-replace "a" "aaa" "\\\\1\\n" 2)', r'"\\1\\n\\1\\na"'),
        ('(regexp-replace "a" "aaa" "b" 0)', '"aaa"'),
        ('(regexp-replace "x*" "ab" "-")', '"-a-b-"'),
        ('(regexp-replace "[a-z]+" "é ab" (lambda (m) (string-upcase (car m))))', '"é AB"'),
        (r'(let ((s "a.[b]\\(c)*{2}^$")) (regexp-replace (regexp-quote s) s "all"))', '"all"'),
    ],
)
async def test_matches(scheme, source, value):
    assert await scheme(source) == value


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('(regexp-search "(" "")', "not a regular expression"),
        ('(regexp-search (make-string 5000 #\\() "")', "not a regular expression"),
        ('(regexp-search (make-string 30000 #\\a) "")', "characters long"),
        ('(regexp-search "a{4000000000}" "")', "too many repeats"),
        ('(regexp-search "((a{999}){999}){999}" "")', "too many repeats"),
        ('(regexp-search-all "(?=(.*))" (make-string 100000 #\\a))', "finds too much"),
        (r'(regexp-replace "a" "a" "\\1")', "no group 1"),
    ],
)
async def test_bad_patterns_are_errors(scheme, source, message):
    with pytest.raises(SchemeError, match=message) as caught:
        await scheme(source)
    assert caught.value.kind == "regexp"


async def test_a_slow_match_ends_and_other_tasks_run_meanwhile(scheme, monkeypatch):
    monkeypatch.setattr(regexps, "MAX_MATCH_SECONDS", 0.3)
    ticks = 0

    async def tick():
        nonlocal ticks
        while True:
            await trio.sleep(0.005)
            ticks += 1

    async with trio.open_nursery() as nursery:
        nursery.start_soon(tick)
        assert await scheme(f"(guard (e (#t (error-kind e))) {SLOW})") == "regexp"
        nursery.cancel_scope.cancel()
    assert ticks > 5
