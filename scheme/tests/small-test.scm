(given-strategy "small")
(given-files
 '("stats.py" . "def mean(xs):\n    return sum(xs) / len(xs)\n\n\ndef largest(xs):\n    \"\"\"The largest.\"\"\"\n    return min(xs)\n")
 '("words.py" . "def shout(word):\n    return word.lower()\n")
 '("test_all.py" . "def test_largest():\n    assert largest([1, 2]) == 2\n\ndef test_shout():\n    assert shout('a') == 'A'\n"))

(define (failure-at line name)
  (string-append "FAIL: " name "\n  File \"/home/me/test_all.py\", line " line "\n    ^^^^\n"
                 "AssertionError: wrong " line "\n"))
(define fails (command-result 1 (failure-at "2" "test_largest")))
(define shout-fails (command-result 1 (failure-at "5" "test_shout")))
(define both-fail
  (command-result 1 (string-append (failure-at "2" "test_largest") (failure-at "5" "test_shout"))))
(define passes (command-result 0 "OK"))

(define (given-until . results)
  (given-code (set! crashes '()))       ; a script cannot tell which line a probe is on
  (given-options '(until . "make test"))
  (apply given-results "shell-exec" results))
(define (until-passes) (given-returns 'check-until '((passed . #t) (output . ""))))

(define (change line) (json-emit `((corrected_line . ,line))))
(define corrected (change "return max(xs)"))

(define (given-two-questions)
  (given-code (define (function-questions suspect) '())
              (set! line-questions `((,change-a-line 1 .5)))))

(define (edits)
  (filter-map (lambda (call)
                (and (equal? (assoc-ref call 'name) "fs-edit")
                     (assoc-ref (json-parse (assoc-ref call 'args)) 'new)))
              (calls-run)))

(test "the tests choose among one-line edits"
  (given-two-questions)
  (given-until fails fails passes)
  (until-passes)
  (given-replies "proposer" (change "return 0") corrected)
  (check-contains (run-turn "It fails") "largest in stats.py" "`make test` now passes")
  (check-contains (last (edits)) "def largest(xs):" "\n    return max(xs)")
  (check-contains (sent "proposer") "largest([1, 2]) == 2" "AssertionError: wrong 2" "min(xs)")
  (check-lacks (sent "proposer") "/home/me")
  (check-equal (sent "proposer" 1) (sent "proposer" 2))
  (check-equal '() (offered "proposer")))

(test "one token is changed, and the quotes that the model was not shown stay"
  (given-files '("words.py" . "def shout(word):\n    return word + \"!\\t\" * 2\n"))
  (given-until shout-fails passes)
  (given-code (define (function-questions suspect) '()))
  (until-passes)
  (given-replies "proposer" (change "return word + '! t' * 3"))
  (run-turn "It fails")
  (check-contains (last (edits)) "return word + \"!\\t\" * 3"))

(test "the pattern allows one new token of the same kind, and none that was tried"
  (check-equal
   '(#t #t #t #t #t #t  #f #f #f #f #f #f #f)
   (evaluate
    (let* ((line "if a.size <= 10 and f(b):")
           (earlier (list (changed-token (open-slots line line '()) "if a.size < 10 and f(b):")))
           (pattern (slots-pattern (open-slots line (concat line "\nc.depth = g(a)") earlier))))
      (map (lambda (answer) (and (regexp-search pattern answer) #t))
           '("if c.size <= 10 and f(b):" "if a.depth <= 10 and f(b):" "if a.size != 10 and f(b):"
             "if a.size <= 1 and f(b):" "if a.size <= 10 or f(b):" "if a.size <= 10 and g(b):"
             "if a.size <= 10 and f(b):" "if a.size < 10 and f(b):" "if c.size <= 11 and f(b):"
             "if unknown.size <= 10 and f(b):" "if a.c <= 10 and f(b):" "if a.size <= c and f(b):"
             "while a.size <= 10 and f(b):"))))))

(test "a function is written afresh by a model that cannot see its body, and keeps its docstring"
  (given-until fails passes)
  (until-passes)
  (given-replies "proposer" "no code"
                 "```python\nimport heapq\ndef largest(l):\n    return heapq.nlargest(1, xs)[0]\n\nprint(1)")
  (run-turn "It fails")
  (check-contains (sent "proposer") "The largest." "...")
  (check-lacks (sent "proposer") "min(xs)")
  (check-equal "def largest(xs):\n    \"\"\"The largest.\"\"\"\n    import heapq\n    return heapq.nlargest(1, xs)[0]"
               (last (edits))))

(test "a line is hidden, and no edit is tried twice"
  (given-code (set! line-questions `((,change-a-line 1) (,fill-a-gap .5)))
              (define (function-questions suspect) `((,write-afresh .7))))
  (given-until fails fails passes)
  (until-passes)
  (given-replies "proposer" (change "return 0") "def largest(xs):\n    return 0"
                 "{\"missing_line\": \"return max(xs)\"\n")
  (run-turn "It fails")
  (check-contains (sent "proposer") "\n    <missing line>")
  (check-lacks (sent "proposer") "min(xs)")
  (check-contains (last (edits)) "\n    return max(xs)"))

(test "bugs in two files are mended one after the other"
  (given-code (set! batch-size 1))
  (given-two-questions)
  (given-until both-fail shout-fails passes)
  (until-passes)
  (given-replies "proposer" corrected (change "return word.upper()"))
  (check-contains (run-turn "It fails") "largest in stats.py and shout in words.py" "now passes")
  (check-contains (sent "proposer") "shout('a')" "wrong 5"))

(test "an edit that mends some tests gives way to one of its batch that mends them all"
  (given-two-questions)
  (given-until both-fail shout-fails passes)
  (until-passes)
  (given-replies "proposer" (change "return 2") corrected)
  (check-contains (run-turn "It fails") "I changed largest in stats.py, and")
  (check-contains (last (edits)) "max(xs)"))

(test "what helped is kept, and it says what still fails"
  (given-code (set! most-questions 1))
  (given-two-questions)
  (given-until both-fail shout-fails)
  (given-replies "proposer" corrected "{}")
  (check-contains (check-error 'stuck (run-turn "It fails"))
                  "I changed largest in stats.py" "These still fail: test_shout")
  (check-contains (last (edits)) "max(xs)"))

(test "an edit that does not help is taken back"
  (given-code (set! most-questions 1))
  (given-two-questions)
  (given-until fails both-fail)
  (given-replies "proposer" corrected)
  (check-contains (check-error 'stuck (run-turn "It fails")) "the project is as it was")
  (check-equal 2 (length (edits)))
  (check-contains (last (edits)) "min(xs)"))

(test "a command that cannot be run is reported, and no model is asked"
  (given-until (command-result 127 "sh: make: not found"))
  (check-contains (check-error 'stuck (run-turn "It fails")) "could not be run" "make: not found"))

(test "a project that takes no edit ends the search, with the tool's reason"
  (given-two-questions)
  (given-code (set! most-refusals 1))
  (given-until fails)
  (given-results "fs-edit" (tool-error "stats.py is read-only."))
  (given-replies "proposer" corrected)
  (check-contains (check-error 'stuck (run-turn "It fails")) "stats.py is read-only"))

(test "closeness is highest where only the failing tests arrive"
  (check-equal
   '(1.0 0.5 0.0 #f #f)
   (evaluate
    (map (match-lambda
           ((exit text)
            (let ((found (closeness (symptoms '((text . "FAIL: a\nAssertionError: 1 != 2")))
                                    `((exit . ,exit) (text . ,text)))))
              (and found (inexact found)))))
         '((1 "FAIL: a\nSystemError") (1 "FAIL: a\nFAIL: b\nFAIL: c\nFAIL: d\nSystemError")
           (1 "FAIL: b\nSystemError\nFAIL: a\nAssertionError: 1 != 2") (1 "ERROR: import")
           (#f "FAIL: a"))))))

(test "one probe serves a run of lines, and none goes into a block that is not reached"
  (check-equal
   '((2 6) ((0 . 1) (1 . 1) (2 . 0) (3 . 0) (4 . 0) (6 . 1/2) (7 . 1/2)))
   (evaluate
    (let* ((probed '())
           (found (line-closeness
                   '((closeness . 1)
                     (code . "def f(x):\n  a = 1\n  if x:\n    b = 2\n    if a:\n      c = 3\n  else:\n    g(a,\n      x)"))
                   (lambda (suspect index)
                     (set! probed (cons index probed))
                     (if (= index 2) 0 1/2)))))
      (list (reverse probed) found)))))

(test "fewer failures are not better if they are new ones, or if the tests did not finish"
  (check-equal '(#t #f #f #f #f #f)
               (evaluate (map (match-lambda
                                ((exit text)
                                 (better-result? `((status . "error") (exit . ,exit) (text . ,text))
                                                 '((text . "FAIL: a\nFAIL: b\nFAIL: c")))))
                              '((1 "FAIL: b") (1 "ERROR: import") (1 "SyntaxError") (#f "FAIL: b")
                                (1 "--- FAIL: a\npanic: index out of range")
                                (1 "FAIL: c\nFAIL: b\nFAIL: a"))))))

(test "failed tests are named as the usual runners name them"
  (check-equal '("a (m.T.a)" "t.py::b[1]" "TestC" "tests::d" "e is so" "f")
               (evaluate (failed-tests
                          `((text . ,(concat "FAIL: a (m.T.a)\nFAILED (failures=1)\n"
                                             "FAILED t.py::b[1] - assert 1 == 2\n"
                                             "--- FAIL: TestC (0.01s)\nFAIL\tpkg\t0.1s\n"
                                             "---- tests::d stdout ----\n"
                                             "    not ok 12 - e is so\n  ✕ f (3 ms)\nok 1 - g")))))))

(test "with no failing test, the usual loop does the task"
  (given-until passes)
  (until-passes)
  (given-replies "control" "Hello.")
  (check-equal "Hello." (run-turn "say hello")))

(test "without --until, the project's tests are run only for a request to fix something"
  (given-code (set! crashes '()))
  (given-two-questions)
  (given-results "shell-exec" fails passes)
  (given-replies "control" "It finds the largest.")
  (given-replies "proposer" corrected)
  (run-turn "What does largest do?")
  (check-equal '() (tools-run))
  (check-contains (run-turn "Fix it.") "`python3 -B -m unittest -q` now passes"))

(test "a command that the message says fails is the one that is run, if it is a test"
  (check-equal '("make check" "python3 -B -m unittest -q" "python3 -B -m unittest -q")
               (evaluate (map test-command '("`make check` fails. Fix it." "`git push` fails. Fix it."
                                             "`test_a.py` fails. Fix it.")))))

(test "functions are found in other languages, and Rust's inline tests are not among them"
  (check-equal
   '(("one" 5) ("two" 3) ("Three" 3) ("four" 4) ("five" 8))
   (evaluate (map (lambda (found)
                    (list (assoc-ref found 'name) (length (string-lines (assoc-ref found 'code)))))
                  (append-map
                   functions-in
                   '("export function one(x) {\n  if (x) {\n    return 1;\n  }\n}\nconst two = (x) => {\n  return 2;\n};\n"
                     "func (s *Set) Three(x int) int {\n\treturn 3\n}\n"
                     "class C {\n  public static int four(int x) {\n    while (x > 0) {\n    }\n  }\n}\n"
                     "pub fn five(\n    x: u8,\n) -> u8\nwhere\n    u8: Eq,\n{\n    5\n}\n#[cfg(test)]\nmod tests {\n    fn six() {\n    }\n}\n"))))))

(test "no test is taken for code"
  (check-equal
   '((#t #t #f) ("real"))
   (evaluate
    (list (map (lambda (path) (and (test-file? path) #t)) '("conftest.py" "a/testcalc.py" "contest.py"))
          (map (cut assoc-ref <> 'name)
               (functions-in "fn real() {\n    1\n}\n#[test]\nfn one() {\n    2\n}\n#[cfg(all(test, unix))]\npub mod t {\n    fn helper() {\n        3\n    }\n}\n"))))))

(test "comments survive an edit, and Python's // is not one"
  (check-equal
   '("def f(x):\n  \"\"\"Doc.\"\"\"  # noqa\n  if x > 1:  # big\n    g()" ("n" "//" "2" "+" "1") ("n" "++"))
   (evaluate
    (list (with-answer '((code . "def f(x):\n  \"\"\"Doc.\"\"\"  # noqa\n  if x:  # big\n    g()"))
                       0 "if x > 1:  # big")
          (map second (line-tokens "return n // 2 + 1"))
          (map second (line-tokens "n++ // count it"))))))

(test "numbers in braces are not taken for a pattern's repeats"
  (check-equal "xs := []int{4999, 3}"
               (evaluate (let ((line "xs := []int{5000, 3}"))
                           (with-token line (changed-token (open-slots line line '())
                                                           "xs := []int{4999, 3}"))))))

(test "a call that a blank line parts from the assertion is found, and not one of the test before"
  (given-files '("test_all.py" . "def test_a():\n    mean([1])\n\ndef test_b():\n    got = shout('a')\n\n    assert got == 'A'\n"))
  (check-equal '("shout")
               (evaluate (map (cut assoc-ref <> 'name)
                              (find-suspects "" '((text . "test_all.py:7: in test_b")) #f)))))

(test "in a long file, blame follows the traceback and then the calls"
  (given-files
   (cons "long.py" (string-join (map (lambda (n)
                                       (string-append "def f" (number->string n) "(x):\n    x += 1\n"
                                                      "    return f" (number->string (+ n 1)) "(x)"))
                                     (iota 800))
                                "\n\n")))
  (check-equal '("f700" "f701" "f702")
               (evaluate (map (cut assoc-ref <> 'name)
                              (take (find-suspects "" '((text . "File \"/p/long.py\", line 2802, in ?")) #f)
                                    3)))))

(test "a function is quoted with just enough around it to tell it from its twins"
  (check-equal
   '(("" "\n\ndef f():\n  g()") ("\n" "\n") ("" ""))
   (evaluate (let ((text "def f():\n  g()\n\ndef f():\n  g()\n\n# é\ndef h():\n  g()\n"))
               (map (lambda (one) (telling-context one text (assoc-ref one 'code)))
                    (functions-in text))))))

(test "only a trial that was run counts against the allowance"
  (check-equal '(#f 1 2 #f)
               (evaluate (let ((trial (within-runs 2 (lambda (suspect code) code))))
                           (map-in-order (cut trial #f <>) '(#f 1 2 3))))))
