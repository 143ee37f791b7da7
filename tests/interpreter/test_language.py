"""What a strategy can write, and what it cannot reach."""

import pytest

from nodwyn.interpreter.machine import SchemeError

NAMES_OUT_OF_REACH = """load include cond-expand open-input-file open-output-file delete-file exit
    environment interaction-environment get-environment-variable %suspend run-job"""
EXAMPLES = [
    ("(+ 1 2)", "3"),
    ("(define x 1)", None),
    ("", None),
    ("(values 1 \"a\")", '1\n"a"'),
    ("(expt 2 100)", str(2**100)),
    ("(match '(1 (2 3)) ((a (b ...)) (cons a b)))", "(1 2 3)"),
    ("(define-syntax twice (syntax-rules () ((_ e) (begin e e)))) (twice 1)", "1"),
    ("(define-record-type p (make x) p? (x px)) (list (px (make 1)) (make 1))", "(1 #<p>)"),
    ("(let ((h (make-hash-table))) (hash-table-set! h \"k\" 1) (hash-table-ref h \"k\"))", "1"),
    ("(eval '(case 1 ((1) => -) (else 0)))", "-1"),
    ("(list (fold + 0 (iota 5)) (apply - '(5)) (apply - '(5 1 1)) (apply * '()))", "(10 -5 3 1)"),
    ("(apply + (iota 50000))", str(sum(range(50000)))),
    ("(length (apply list (iota 90000)))", "90000"),
    ("(let loop ((n 0)) (if (< n 1000000) (apply loop (list (+ n 4))) n))", "1000000"),
    ("(let deep ((n 50000)) (if (= n 0) (echo 0) (+ 1 (deep (- n 1)))))", "50000"),
    ("(assoc-ref '((a . 1) (\"b\" . 2)) \"b\")", "2"),
    ("(list (assoc-ref '((a . 1)) 'z) (assoc-ref '() 'z 0))", "(#f 0)"),
    ("(sort '((1 b) (0 a) (1 a)) (lambda (x y) (< (car x) (car y))))", "((0 a) (1 b) (1 a))"),
    ("(sort #(3 1 2) (lambda (a b) (echo (< a b))))", "#(1 2 3)"),
    ('(string-join \'("a" "b"))', '"a b"'),
    ('(string-join \'() ", ")', '""'),
    ('(string-split "a,,é," #\\,)', '("a" "" "é" "")'),
    ('(string-split " a \\t b\\n")', '("a" "b")'),
    ('(list (string-lines "a\\r\\n\\nb\\n") (string-lines ""))', '(("a" "" "b") ())'),
    ('(list (string-trim " \\n日本 語\\t") (string-trim "  "))', '("日本 語" "")'),
    ('(list (string-take "日本語" 2) (string-take "a" 5) (string-bytes "é"))', '("日本" "a" 2)'),
    ('(list (string-contains "é-é-" "-") (string-contains "é-é-" "-" 2))', "(1 3)"),
    ('(list (string-prefix? "é" "éa") (string-suffix? "ab" "b"))', "(#t #f)"),
    ('(string-replace "a.b.c" "." "--")', '"a--b--c"'),
    ('(list (string=? "a\\x0;b" "a\\x0;c") (string<? "a\\x0;b" "a\\x0;c"))', "(#f #t)"),
    ('(list (string-ci=? "a\\x0;b" "A\\x0;c") (string-contains "a\\x0;b" "b"))', "(#f 2)"),
    ('(string-upcase "é")', '"É"'),
    ("(string-downcase (make-string 100 #\\É))", f'"{"é" * 100}"'),
    ("(string-length (read-line (open-input-string (make-string 9000 #\\a))))", "9000"),
    ('(json-parse "{\\"a\\": [1.5, null, true], \\"b\\": {}}")', "((a . #(1.5 null #t)) (b))"),
    ("(json-emit '((a 1 2) (b . \"é\") (c (d . null))))",
     r'"{\"a\":[1,2],\"b\":\"é\",\"c\":{\"d\":null}}"'),
    ("(json-emit '((\"a\" \"b\") #()))", r'"[[\"a\",\"b\"],[]]"'),
    ("(let ((c (list 1 2))) (set-cdr! (cdr c) c) c)", "#0=(1 2 . #0#)"),
    ("(let ((v (vector 1))) (vector-set! v 0 v) (write-to-string v))", '"#0=#(#0#)"'),
    ("(let ((x (list 1))) (list x x))", "((1) (1))"),
    ("(equal? (circular-list 1 2) (circular-list 1 2))", "#t"),
]  # fmt: skip


@pytest.mark.parametrize(("source", "shown"), EXAMPLES)
async def test_an_expression_has_its_value(scheme, source, shown):
    assert await scheme(source) == shown


async def test_output_reaches_the_host_unless_it_has_a_port(scheme):
    await scheme(
        """(display '("a" #\\b)) (write "c") (newline) (write-string "defg" (current-error-port) 2)
           (define port (open-output-string))
           (parameterize ((current-output-port port)) (display 1))"""
    )
    assert scheme.output == '(a b)"c"\nfg'
    assert await scheme("(get-output-string port)") == '"1"'


async def test_string_helpers_take_a_megabyte(scheme):
    await scheme(
        """(define (measure text)
             (list (length (string-lines text))
                   (string-bytes (string-replace text "é" "e"))
                   (string-contains text "end")
                   (string-suffix? "END" (string-upcase (string-trim text)))))"""
    )
    text = f"{'é' * 49}x\n" * 10_000 + "end "
    assert await scheme.call("measure", text) == [10_001, 510_004, 510_000, True]


@pytest.mark.parametrize(
    "name",
    [
        "load",
        "include",
        "cond-expand",
        "open-input-file",
        "open-output-file",
        "delete-file",
        "environment",
        "interaction-environment",
        "get-environment-variable",
        "exit",
        "%suspend",
        "run-job",
    ],
)
async def test_nothing_names_the_disk_or_the_runtime(scheme, name):
    with pytest.raises(SchemeError, match="is not defined"):
        await scheme(f"(eval '{name})")


async def test_a_later_file_redefines_for_earlier_ones(scheme):
    await scheme("(define limit 1) (define (work) (list limit (echo 1)))", "shipped.scm")
    await scheme("(define limit 2) (define old echo) (define (echo x) (+ 10 (old x)))")
    assert await scheme.call("work") == [2, 11]


async def test_defining_a_standard_name_affects_the_whole_file_but_no_earlier_one(scheme):
    await scheme("(define (shipped) (first '(1 2)))", "shipped.scm")
    assert await scheme("(define (mine) (first)) (define (first) 'own) (mine)") == "own"
    assert await scheme.call("shipped") == 1


async def test_the_runtime_survives_an_assignment_to_a_standard_name(scheme):
    await scheme("(set! map 0) (set! for-each 0) (set! string-append 0) (define (length) 0)")
    assert await scheme("(parallel (lambda () (guard (e (#t 1)) (refuse))))") == "(1)"
    with pytest.raises(SchemeError, match="oops 1"):
        await scheme('(error "oops" 1)')


async def test_names_are_those_that_have_a_value(scheme):
    await scheme("(define (mine) (later)) (define off #f)")
    interpreter = scheme.interpreter
    assert {"mine", "off", "echo", "map", "guard"} <= set(interpreter.names())
    assert [interpreter.defines(name) for name in ("off", "later", "min e")] == [True, False, False]
    assert await scheme.call("off") is False
