(given-strategy "small")
(given-files '("stats.py" . "def mean(xs):\n    return sum(xs) / len(xs)\n\n\ndef largest(xs):\n    \"\"\"The largest.\"\"\"\n    return min(xs)\n")
             '("test_stats.py" . "from stats import largest\nassert largest([1, 2]) == 2\n"))

(define fails (command-result 1 "File \"/home/me/test_stats.py\", line 2\n    ^^^^\nAssertionError"))
(define passes (command-result 0 "OK"))
(define until-passes '((passed . #t) (output . "")))

(define (change line corrected) (json-emit `((line . ,line) (corrected . ,corrected))))
(define unchanged (change "return min(xs)" "return min(xs)"))

(define (edits)
  (filter-map (lambda (call)
                (and (equal? (assoc-ref call 'name) "fs-edit")
                     (assoc-ref (json-parse (assoc-ref call 'args)) 'new)))
              (calls-run)))

(test "the tests choose among one-line edits, and none is tried twice"
  (given-options '(until . "make test"))
  (given-results "shell-exec" fails fails passes)
  (given-returns 'check-until until-passes)
  (given-replies "proposer" (change "return min(xs)" "return 0") (change "return min(xs)" "return 0")
                 "not JSON" (change "return min(xs)" "return max(xs)"))
  (check-contains (run-turn "test_stats.py fails") "largest in stats.py" "`make test` now passes")
  (check-contains (last (edits)) "def largest(xs):" "\n    return max(xs)")
  (check-contains (sent "proposer") "return min(xs)" "test_stats.py\", line 2\nAssertionError")
  (check-lacks (sent "proposer") "/home/me")
  (check-equal (sent "proposer" 1) (sent "proposer" 4))
  (check-equal '() (offered "proposer")))

(test "when no line will do, the function is written afresh by a model that cannot see its body"
  (given-options '(until . "make test"))
  (given-results "shell-exec" fails passes)
  (given-returns 'check-until until-passes)
  (apply given-replies "proposer" (make-list 4 unchanged))
  (given-replies "proposer" "```python\ndef largest(xs):\n    return sorted(xs)[-1]\n\nprint(1)")
  (run-turn "test_stats.py fails")
  (check-contains (sent "proposer") "The largest." "..." "assert largest([1, 2]) == 2")
  (check-lacks (sent "proposer") "min(xs)")
  (check-equal "def largest(xs):\n    return sorted(xs)[-1]" (last (edits))))

(test "it says so when nothing works"
  (given-code (set! passes 1) (set! suspect-count 1) (set! line-samples 1) (set! rewrite-samples 0))
  (given-options '(until . "make test"))
  (given-results "shell-exec" fails)
  (given-replies "proposer" unchanged)
  (check-contains (check-error 'stuck (run-turn "test_stats.py fails")) "the project is as it was")
  (check-equal '() (edits)))

(test "with no failing test, the usual loop does the task"
  (given-options '(until . "make test"))
  (given-results "shell-exec" passes)
  (given-returns 'check-until until-passes)
  (given-replies "control" "Hello.")
  (check-equal "Hello." (run-turn "say hello")))

(test "functions are found in other languages"
  (given-files
   '("a.js" . "export function one(x) {\n  if (x) {\n    return 1;\n  }\n}\nconst two = (x) => {\n  return 2;\n};\n")
   '("b.go" . "func (s *Set) Three(x int) int {\n\treturn 3\n}\n")
   '("C.java" . "class C {\n  public static int four(int x) {\n    while (x > 0) {\n    }\n  }\n}\n")
   '("d.rs" . "pub fn five(\n    x: u8,\n) -> u8 {\n    5\n}\n"))
  (check-equal '(("one" 5) ("two" 3) ("Three" 3) ("four" 4) ("five" 5))
               (evaluate (map (lambda (found)
                                (list (assoc-ref found 'name)
                                      (length (lines-of (assoc-ref found 'code)))))
                              (append-map (lambda (path) (functions-in path ""))
                                          '("a.js" "b.go" "C.java" "d.rs"))))))

(test "without --until, the project's tests are run only for a request to fix something"
  (given-results "shell-exec" fails passes)
  (given-replies "control" "It finds the largest.")
  (given-replies "proposer" (change "return min(xs)" "return max(xs)"))
  (run-turn "What does largest do?")
  (check-equal '() (tools-run))
  (check-contains (run-turn "Fix it.") "`python3 -B -m unittest -q` now passes"))
