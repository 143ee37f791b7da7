;;; Which command runs the tests, and what its output says.

;; The user's --until, the command that they say fails, or else the project's usual one. A question
;; is not taken for a repair.
(define (test-command request)
  (or (session-until)
      (and (regexp-search "(?i)\\b(fix|repair|debug|make .* pass)\\b" request)
           (match (regexp-search named-test-command request)
             ((_ command) command)
             (#f (any (match-lambda ((glob command) (and (pair? (project-files glob)) command)))
                      usual-test-commands))))))

;; It is run many times, so it must look like a test: "`./deploy now` fails" starts nothing.
(define named-test-command
  "`(?=[^`]*(?:test|spec|check))([\\w./-]+ [^`\n]+)` (?:fails|is failing|pass)")

(define usual-test-commands
  '(("/Cargo.toml" "cargo test -q")
    ("/go.mod" "go test ./...")
    ("/pom.xml" "mvn -q test")
    ("/package.json" "npm test --silent")
    ("{conftest.py,pytest.ini,pyproject.toml}" "python3 -B -m pytest -q --tb=short")
    ("test*.py" "python3 -B -m unittest -q")))

;; No model reads this output, and a failure may be named anywhere in it, so it is not cut short.
(define (run-tests args) (call-tool "shell-exec" args '((max-bytes . 1000000))))

(define (succeeded? result) (equal? (assoc-ref result 'status) "ok"))

;; Names are compared, not counts: code that does not even load fails "fewer" tests.
(define (better-result? after before)
  (or (succeeded? after)
      (let ((now (failed-tests after)) (earlier (failed-tests before)))
        (and (assoc-ref after 'exit)    ; a run that was cut short names too few
             (< 0 (length now) (length earlier))
             (lset<= string=? now earlier)))))

;; As unittest, pytest, Go, Rust, Jest and TAP name them, less their reasons and timings.
(define (failed-tests result)
  (map second
       (regexp-search-all
        (concat "(?m)^[ -]*(?|(?:FAIL:?|FAILED|ERROR:?|not ok \\d+(?: -)?|✖|✕) "
                "([^\\s(].*?)(?: - .*| \\([\\d.]+ ?m?s\\))?|(\\S+) stdout ----)$")
        (assoc-ref result 'text))))

;; The places in PATHS that OUTPUT points to. Each is a path, a line's number, and what is said.
(define (places-in output paths)
  (let ((found (regexp-search-all
                "([\\w./-]+\\.\\w+)(?:\", line | line |:)(\\d+)(?=(.*(?:\n.*){0,8}))" output))
        (first-complaint (or (complaint output) "")))
    (filter-map (match-lambda
                  ((_ named number following)
                   (let ((path (find (cut same-file? named <>) paths)))
                     (and path
                          (list path (string->number number)
                                (or (complaint following) first-complaint))))))
                (delete-duplicates (take-up-to found 200)
                                   (lambda (a b) (string=? (car a) (car b)))))))

;; A runner may give a whole path, or only a file's name.
(define (same-file? named path)
  (or (string-suffix? (concat "/" path) (concat "/" named))
      (string-suffix? (concat "/" named) path)))

;; Reading costs a small model half as much as writing, so only the error itself is kept.
(define (complaint output)
  (let ((lines (regexp-search-all
                (concat "(?m)^\\W*(?:E +)?((?:\\w*(?:Error|Exception)(?: \\[\\w+\\])?:|Timeout"
                        "|(?i:expected|actual|got|want|left|right):|panic:) *\\S.*)")
                output)))
    (and (pair? lines)
         (string-clip (string-join (delete-duplicates (map second (take-up-to lines 2))) "\n")
                      200))))
