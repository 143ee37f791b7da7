"""What a strategy can write, and what it cannot reach."""

import pytest

from nodwyn.interpreter import stepper
from nodwyn.interpreter.failures import SchemeError
from nodwyn.interpreter.machine import Interpreter
from nodwyn.interpreter.sources import Source
from tests.support.interpreter import SLOWDOWN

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
    ("(let ((a (echo 1)) (b (echo 2))) (list (- (echo a) (echo b)) (> (echo a) b)))", "(-1 #f)"),
    ("(list (append-map list '(1 2) '(3 4)) (vector-map + #(1 2) #(3)))", "((1 3 2 4) #(4))"),
    ("(import (scheme base) (only (srfi 1) fold)) 1", "1"),
    ("(cond-expand ((library (scheme file)) 1) ((and r7rs (not guile)) 2) (else 3))", "2"),
    ("(magnitude (make-rectangular 3 4))", "5"),
    ("(list (> (current-second) 1e9) (<= (current-jiffy) (current-jiffy)))", "(#t #t)"),
    ('(parameterize ((current-input-port (open-input-string "ab"))) (list (read-char) (read)))',
     r"(#\a b)"),
    ("(list (match 28 ((not 2) 'ok)) (match '(1 . 2) ((= car x) x)))", "(ok 1)"),
    ("(match '(1 2) ((not x) 'bound) (_ 'fell))", "fell"),
    ("(eval '(match 1 ((not 2) (cond (#f 0) (else 1)))) (sandbox-environment))", "1"),
    ("(let ((not 5) (else #f)) (match '(1 2) ((not x) (cond (else 0) (#t (+ not x))))))", "3"),
    ("(list (assoc-ref '((name . 1)) \"name\") (assoc-ref '((\"a\" . 2) (3 . 4)) 'a))", "(1 2)"),
    ("(import (prefix (only (srfi 1) fold) s:) (rename (scheme base) (if when*)))"
     "(when* #t (s:fold + 0 '(1 2)))", "3"),
    ('(list (string-index "é-b" #\\b) (string-index "é1" char-numeric?))', "(2 1)"),
    ("(with-output-to-string (lambda () (display 1)))", '"1"'),
    ("(call-with-output-string (lambda (port) (write 'a port)))", '"a"'),
    ("(list (and-let* ((a 1) ((> a 0)) a) (+ a 1)) (and-let* ((a #f) (b (car a))) b))", "(2 #f)"),
    ("(receive (a . rest) (values 1 2 3) ((cut list <> a <> <...>) 8 9 rest))", "(8 1 9 (2 3))"),
    ("(define (mine) (cut 1)) (define (cut n) (+ n 1)) (mine)", "2"),
    ("(let ((h (make-hash-table eq?))) (for-each (lambda (n) (hash-table-set! h (list n) n))"
     "(iota 40)) (equal? (hash-table-values h) (iota 40)))", "#t"),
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


async def test_string_helpers_take_a_megabyte(scheme, monkeypatch):
    monkeypatch.setattr(stepper, "MAX_CPU_SECONDS", stepper.MAX_CPU_SECONDS * SLOWDOWN)
    await scheme(
        """(define (measure text)
             (list (length (string-lines text))
                   (string-bytes (string-replace text "é" "e"))
                   (string-contains text "end")
                   (string-suffix? "END" (string-upcase (string-trim text)))))"""
    )
    text = f"{'é' * 49}x\n" * 10_000 + "end "
    assert await scheme.call("measure", text) == [10_001, 510_004, 510_000, True]


OUT_OF_REACH = """load include-ci open-input-file open-output-file
    delete-file exit get-environment-variable %suspend run-job"""


@pytest.mark.parametrize("where", ["", "(interaction-environment)", "(environment '(scheme base))"])
async def test_nothing_names_the_disk_or_the_runtime(scheme, where):
    for name in OUT_OF_REACH.split():
        with pytest.raises(SchemeError, match="is not defined"):
            await scheme(f"(eval '{name} {where})")


async def test_asking_for_a_library_loads_nothing(scheme, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.sld").write_text("(define-library (mine))")
    assert await scheme("(cond-expand ((library (mine)) 'found) (else 'absent))") == "absent"


@pytest.mark.parametrize(
    "source",
    [
        "(list (note 1) (note 2) (note 3))",
        "(define (f . _) 0) (define (g) (f (note 1) 0 (f (note 2) (note 3)))) (g)",
        "(let ((a (note 1)) (b (note 2))) (let again ((c (note 3))) c))",
        "((lambda (a . rest) a) (note 1) (note 2) (note 3))",
        "`(,(note 1) #(,(note 2)) ,(note 3))",
        "(let ((x 1)) (for-each note (list x (begin (set! x 2) x) (begin (set! x 3) x))))",
        "(let () (note 1) (define (f) (note 3)) (define a (note 2)) (f))",
        "(define (f) (cond (#t (note 1) (define b (note 2)) (note 3)) (else 0))) (f)",
        "(map note '(1 2 3))",
        "(append-map (lambda (n) (list (note n))) '(1 2 3))",
        "(vector-map note #(1 2 3))",
        "(list-tabulate 3 (lambda (n) (note (+ n 1))))",
        "(unfold (lambda (n) (> n 3)) note (lambda (n) (+ n 1)) 1)",
    ],
)
async def test_effects_come_in_the_order_in_which_they_are_written(scheme, source):
    await scheme(source)
    assert scheme.notes == [1, 2, 3]


@pytest.mark.parametrize(
    "again",
    [
        "(define x (+ x 1))",
        "(begin (define x (+ x 1)))",
        "(eval '(define x (+ x 1)))",
        "(define-syntax bump (syntax-rules () ((_ v) (define v (+ v 1))))) (bump x)",
    ],
)
async def test_a_new_definition_can_use_the_old_value(scheme, again):
    assert await scheme(f"(define x 1) {again} x") == "2"


async def test_tail_calls_between_a_users_files_take_no_stack(scheme):
    await scheme("(define (ping n) (if (= n 0) 'done (pong (echo-less n) (+ n 0))))", "other.scm")
    await scheme("(define (echo-less n) (- n 1)) (define (pong n _) (ping n))")
    assert await scheme("(ping 250000)") == "done"


async def test_a_sealed_library_follows_only_the_names_that_it_left_open(scheme):
    await scheme(
        """(define open 1) (define shut 1) (define (both) (list open shut (echo 1)))
           (seal-library! '(open))"""
    )
    source = "(define open 2) (define shut (+ shut 1)) (define (echo _) 2) (cons shut (both))"
    assert await scheme(source) == "(2 2 1 2)"


LIBRARY = """
;;> Documented.
(define (pick label) (list 'library label))
(define (private) 'library)
;;> A setting.
(define limit 1)
;;> A parameter.
(define mode (make-parameter 1))
;;> A macro.
(define-syntax both (syntax-rules () ((_) (list (private) (pick 1)))))
(define (work) (list (pick limit) (private) (echo 1)))
(seal-library!)"""


async def test_the_library_follows_a_redefinition_of_just_its_documented_names(scheme):
    await scheme(LIBRARY, "library.scm")
    await scheme("(define (pick label) 'mine) (define (private) 'mine) (define list vector)")
    assert await scheme("(cons (work) (both))") == "((mine library 1) library mine)"
    assert await scheme.interpreter.clashes(scheme.host) == []


@pytest.mark.parametrize(
    ("definition", "name", "use"),
    [
        ("(define (pick a b) 1)", "pick", "calls it with 1 argument at library.scm:11"),
        ('(define pick "mine")', "pick", "calls it with 1 argument at library.scm:11"),
        ("(set! pick (lambda () 1))", "pick", "calls it with 1 argument at library.scm:11"),
        ("(define (echo) 1)", "echo", "calls it with 1 argument at library.scm:11"),
        ("(define (mode) 1)", "mode", "needs it to be a parameter"),
        ("(define (limit x) 1)", "limit", "needs it to be a setting"),
    ],
)
async def test_a_redefinition_that_the_library_cannot_use_is_named(scheme, definition, name, use):
    interpreter = await Interpreter.start(["echo"], [Source("library.scm", LIBRARY)], scheme.host)
    await interpreter.load(Source("mine.scm", f"\n{definition}"), scheme.host)
    (clash,) = await interpreter.clashes(scheme.host)
    interpreter.close()
    assert str(clash).startswith(
        f"mine.scm:2: this replaces the library's {name}, and the library {use}"
    )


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
