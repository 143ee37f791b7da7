import pytest

from nodwyn.errors import Halt, ModelError, UsageError
from nodwyn.interpreter.failures import SchemeError
from nodwyn.interpreter.machine import Interpreter
from nodwyn.interpreter.sources import Source, read_source
from nodwyn.interpreter.values import Record


async def failure(scheme, source):
    with pytest.raises(SchemeError) as caught:
        await scheme(source)
    return caught.value


async def test_an_error_has_its_line_and_a_trace(scheme):
    await scheme('(define (inner x)\n  (let ((y 1))\n    (string-append "a" x)))', "other.scm")
    error = await failure(scheme, "(define (outer)\n  (list (inner 1)))\n\n(outer)")
    assert str(error) == (
        "other.scm:3: string-append: invalid type, expected String 1\n"
        "  other.scm:3 in inner\n"
        "  mine.scm:2 in outer\n"
        "  mine.scm:4"
    )


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        ('(error "bad" "x" 1)', "error", 'bad "x" 1'),
        ("(raise 'oops)", "error", "nothing caught the raise of oops"),
        ('(raise-error \'mine "bad")', "mine", "bad"),
        ("(refuse)", "egress", "not allowed"),
        ("(lenght '())", "unbound", "lenght is not defined (did you mean length?)"),
        ("(set! nowhere 1)", "unbound", "nowhere is not defined"),
        ("(car '())", "error", "car: not a pair ()"),
        ("(list (work 1))", "error", "too many arguments for work: it was given 1"),
        ("(list (5 1))", "error", "5 is called, but it is not a procedure"),
        ("(let ((a)) a)", "syntax", "bad let syntax"),
        ("(guard e 1)", "syntax", "guard is written"),
        ("(import (scheme file))", "syntax", "there is no library (scheme file)"),
        ("(import (prefix (srfi 115) s:))", "syntax", "regexp-search"),
        ("(define-library (mine))", "syntax", "there is no define-library; put"),
        ('(load "a.scm")', "unbound", 'load is not defined (write (include "file.scm")'),
        ('(include "a.scm")', "syntax", "at the top level of a strategy's file"),
        ("(format #f 1)", "unbound", "concat joins"),
        ("(environment '(scheme load))", "error", "there is no library (scheme load)"),
        ("(let ([a 1]) a)", "syntax", "round brackets"),
        ("(list “a”)", "unbound", "straight quotes"),
        ("(list\u00a01)", "unbound", "unusual space"),
        ("(when 1 (define a 1) a) 2", "syntax", "use let here"),
        ("(work 1)", "error", "too many arguments for work: it was given 1"),
        ("(5 1)", "error", "5 is called, but it is not a procedure"),
        ("(apply refuse '())", "egress", "not allowed"),
        ("(match 1 (2 3))", "error", "no matching pattern"),
        ("(map (lambda (a b) a) '(1))", "error", "too few arguments for a lambda in work"),
        ('(filter odd? (json-parse "[1]"))', "type", "filter: expected a list, got #(1)"),
        ("(fold + 0 #(1))", "type", "fold: expected a list"),
        ("(hash-table-ref (make-hash-table) 'a)", "error", "has no key a"),
        ("(hash-table-set! (make-hash-table eq? car) 1 2)", "error", "not a pair"),
        ('(json-parse "{")', "json", "this is not JSON"),
        ("(json-emit (vector car))", "json", "no JSON form: #<procedure>"),
        ("(json-parse (make-string 100000 #\\[))", "json", "nested too deeply"),
        ("(memq 0 (circular-list 1))", "type", "memq: expected a list, got a circular one"),
        ("(assq 0 (circular-list '(1)))", "type", "circular"),
        ("(assoc-ref (circular-list '(1)) 'a)", "type", "circular"),
        ("(list-copy (circular-list 1))", "type", "circular"),
        ("(reverse (circular-list 1))", "type", "circular"),
        ("(append (circular-list 1) '())", "type", "circular"),
        ("(length (circular-list 1))", "error", "1 1 ...)"),
        ("(echo (circular-list 1))", "error", "a circular list cannot be passed on"),
        ("(echo (fold list '() (iota 999)))", "error", "too deep"),
        ("(echo (make-list 40 (make-string 1000000)))", "error", "too large"),
        ("(utf8->string (bytevector 65) 0 100000)", "range", "do not fit the length: 0 100000 1"),
        ('(substring "abc" 2 1)', "range", "do not fit"),
        ("(make-vector (expt 10 12))", "range", "too large"),
        ("(make-string -1)", "type", "expected a length"),
        ("(integer->char #xD800)", "range", "no character"),
        ("(number->string 10 1)", "range", "radix"),
        ("(car (apply list (iota 200000)))", "range", "too many arguments"),
        ('(string-split "a" "")', "range", "empty"),
        ("(parallel 1)", "type", "expected a procedure"),
    ],
)
async def test_a_mistake_is_named_with_its_line(scheme, mistake, kind, message):
    error = await failure(scheme, f"(define (work)\n  (echo 1)\n  {mistake})\n(work)")
    assert (error.place, error.kind) == ("mine.scm:3", kind)
    assert message in error.message
    assert not scheme.interpreter.broken


@pytest.mark.parametrize("text", ["(define (f)\n 1", "(f))", '"open', "#\\nonsense"])
async def test_a_file_that_cannot_be_read_has_no_effect(scheme, text):
    error = await failure(scheme, f"(note 1)\n{text}")
    assert error.kind == "syntax"
    assert error.place == "mine.scm:2"
    assert scheme.notes == []


async def test_an_error_inside_the_library_is_placed_at_the_users_call(scheme):
    scheme.interpreter.close()
    library = [Source("library.scm", "(define (shipped x)\n  (car x))\n(define (go) (mine 1))")]
    scheme.interpreter = await Interpreter.start([], library, scheme.host)
    await scheme("(define (mine)\n\n  (shipped 1))")
    assert str(await failure(scheme, "(mine)")).splitlines()[:3] == [
        "mine.scm:3: car: not a pair 1",
        "  library.scm:2 in shipped",
        "  mine.scm:3 in mine",
    ]
    assert await scheme("(guard (e (#t (error-place e))) (mine))") == '"mine.scm:3"'
    with pytest.raises(SchemeError, match=r"^mine\.scm:\d: too many arguments for mine"):
        await scheme.call("go")


@pytest.mark.parametrize("name", ["r", "helper"])
async def test_a_name_that_resembles_none_gets_no_hint(scheme, name):
    assert (await failure(scheme, name)).message == f"{name} is not defined"


async def test_a_primitives_error_carries_its_details(scheme, monkeypatch):
    async def echo(*_):
        raise ModelError("slow down", kind="rate-limit", status=429, retry_after=2.5)

    monkeypatch.setattr(type(scheme.host), "echo", echo)
    facts = "(guard (e (#t (list (error-status e) (error-retry-after e) (error-details e)))) {})"
    assert await scheme(facts.format("(parallel (lambda () (echo 1)))")) == (
        "(429 2.5 ((status . 429) (retry-after . 2.5)))"
    )
    for other in ["(refuse)", "(car 1)", "(raise 1)"]:
        assert await scheme(facts.format(other)) == "(#f #f ())"


async def test_a_key_that_a_record_never_has_is_an_error(scheme):
    record = Record({"content": "hi", "calls": [Record({"id": 1})]}, optional=("exit",))
    await scheme("(define r #f) (define (keep record) (set! r record))")
    await scheme.call("keep", record)
    fine = """(list (assoc-ref r "content") (assoc-ref r 'exit) (assoc-ref r 'text 0)
                    (assoc-ref (cons '(mine . 1) r) 'text) (assoc-ref (json-parse "{}") 'a))"""
    assert await scheme(fine) == '("hi" #f 0 #f #f)'
    error = await failure(scheme, "(assoc-ref r 'text)")
    assert error.message.endswith("no key text; its keys are (content calls exit)")
    assert await scheme("(define own (as-record '((a . 1)) '(b))) (assoc-ref own 'b)") == "#f"
    assert "no key c" in (await failure(scheme, "(assoc-ref own 'c)")).message
    assert "no key" in (await failure(scheme, "(assoc-ref (cadadr r) 'name)")).message


async def test_a_huge_message_is_cut(scheme):
    error = await failure(scheme, "(error (make-string 1000000 #\\a))")
    assert error.message == "a" * 20_000 + "..."


async def test_a_long_trace_keeps_both_of_its_ends(scheme):
    chain = "".join(f"(define (f{n}) (list (f{n + 1})))\n" for n in range(9))
    lines = str(await failure(scheme, f"{chain}(define (f9) (refuse))\n(f0)")).splitlines()
    assert lines[1] == "  mine.scm:10 in f9"
    assert lines[-3:] == ["  ...", "  mine.scm:1 in f0", "  mine.scm:11"]


async def test_a_definition_that_fails_leaves_the_old_one(scheme):
    await scheme("(define (mine) 1)")
    await failure(scheme, "(define (mine) (if))")
    assert await scheme("(mine)") == "1"


async def test_a_guard_tests_the_kind_of_a_primitives_error(scheme):
    source = "(guard (e ((eq? (error-kind e) 'egress) (error-object-message e))) (refuse))"
    assert await scheme(source) == '"not allowed"'


@pytest.mark.parametrize(
    "around",
    [
        "(guard (e (#t (echo 1) (raise e))) (work))",
        "(guard (e (#f 1)) (work))",
        "(with-exception-handler (lambda (e) (raise e)) work)",
        "(parallel (lambda () (parallel work)))",
    ],
)
async def test_raising_again_keeps_the_kind_and_the_place(scheme, around):
    error = await failure(scheme, f"(define (work)\n  (refuse))\n\n{around}")
    assert (error.place, error.kind, error.message) == ("mine.scm:2", "egress", "not allowed")


async def test_an_error_that_passes_a_guard_winds_once(scheme):
    await failure(
        scheme, "(guard (e (#f 1)) (dynamic-wind (lambda () (note 1)) refuse (lambda () (note 2))))"
    )
    assert scheme.notes == [1, 2]


async def test_an_error_in_an_after_thunk_does_not_run_it_again(scheme):
    error = await failure(scheme, '(dynamic-wind list refuse (lambda () (note 1) (error "too")))')
    assert (error.message, scheme.notes) == ("not allowed", [1])


async def test_a_continuable_condition_returns_through_a_guard(scheme):
    source = "(with-exception-handler - (lambda () (+ 1 (guard (e (#f 0)) (raise-continuable 5)))))"
    assert await scheme(source) == "-4"


@pytest.mark.parametrize(("primitive", "raised"), [("halt", Halt), ("crash", KeyError)])
@pytest.mark.parametrize("call", ["({})", "(parallel hang {})"])
async def test_no_handler_or_after_thunk_sees_a_halt_or_a_bug(scheme, call, primitive, raised):
    with pytest.raises(raised):
        await scheme(
            f"""(guard (e (#t (note 'caught)))
                  (dynamic-wind list (lambda () {call.format(primitive)}) (lambda () (note 1))))"""
        )
    assert scheme.notes == []
    assert await scheme("1") == "1"


async def test_a_primitive_can_ask_where_it_was_called(scheme):
    await scheme("(define (ask)\n  (where))\n(define (turn)\n  (list (ask)))")
    assert await scheme.call("turn") == ["mine.scm:2 in ask\nmine.scm:4 in turn"]


async def test_a_continuation_cannot_outlive_its_evaluation(scheme):
    await scheme("(define saved (call/cc values))")
    assert "another turn" in (await failure(scheme, "(saved 1)")).message


@pytest.mark.parametrize("end", ["\r\n", "\r"])
async def test_a_file_with_a_bom_and_any_line_ending_loads(scheme, tmp_path, end):
    file = tmp_path / "windows.scm"
    file.write_bytes(f'\ufeff; é{end}"a{end}b"'.encode())
    assert await scheme(read_source(file).text) == r'"a\nb"'


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "cannot read"), (b"\xff", "UTF-8"), (b" " * 2**23, "too large")],
    ids=["missing", "binary", "huge"],
)
def test_a_bad_file_is_refused_by_name(tmp_path, content, message):
    if content:
        (tmp_path / "a.scm").write_bytes(content)
    with pytest.raises(UsageError, match=message):
        read_source(tmp_path / "a.scm")
