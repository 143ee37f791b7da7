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

;; The shell's own failures say nothing of the code, and no edit would mend them.
(define (first-result command)
  (let ((result (run-tests `((command . ,command)))))
    (when (memv (assoc-ref result 'exit) '(126 127))
      (raise-error 'stuck (concat "`" command "` could not be run. Give --until a command that "
                                  "can be. It says:\n" (string-clip (assoc-ref result 'text) 400))))
    result))

(define most-refusals 8)

;; A procedure that gives the tests' result with other code in a suspect's place, or #f if it cannot
;; be put there. An edit may loop for ever, so a run gets a few times as long as earlier ones took.
(define (trial-runner command workspace)
  (define times '())
  (define refusals 0)                   ; or #f, once an edit has gone in
  (define (put-in suspect code)
    (let ((edit (edit-code suspect (assoc-ref suspect 'code) code)))
      (set! refusals (and refusals (not (succeeded? edit)) (+ refusals 1)))
      (when (eqv? refusals most-refusals)
        (raise-error 'stuck (concat "no edit can be made: " (assoc-ref edit 'text))))
      (succeeded? edit)))
  (define (timeout)
    (let ((usual (if (> (length times) 1) (drop-right times 1) times))) ; the first builds it all
      (if (null? usual) '() `((timeout . ,(max 10 (ceiling (* 3 (apply max usual)))))))))
  (lambda (suspect code)
    (define original (assoc-ref suspect 'code))
    (with-workspace workspace
      (lambda ()
        (define untouched (checkpoint))
        (and (put-in suspect code)
             (let* ((began (current-second))
                    (result (run-tests `((command . ,(uncached command suspect)) ,@(timeout)))))
               (when (assoc-ref result 'exit)
                 (set! times (cons (- (current-second) began) times)))
               ;; The checkpoint is the second choice, as it also takes back what the tests built.
               (unless (replace-code suspect code original) (restore-checkpoint untouched))
               result))))))

;; Python would take two edits of one size, made within a second, for the same file.
(define (uncached command suspect)
  (if (string-suffix? ".py" (assoc-ref suspect 'path))
      (concat "export PYTHONDONTWRITEBYTECODE=1; " command)
      command))

(define (replace-code suspect old new) (succeeded? (edit-code suspect old new)))

(define (edit-code suspect old new)
  (match-let (((before after) (telling-context suspect (assoc-ref suspect 'text) old)))
    (use-tool "fs-edit" `((path . ,(assoc-ref suspect 'path))
                          (old . ,(concat before old after))
                          (new . ,(concat before new after))))))

(define (succeeded? result) (equal? (assoc-ref result 'status) "ok"))

;; Names are compared, not counts: code that does not even load fails "fewer" tests.
(define (better-result? after before)
  (or (succeeded? after)
      (let ((now (failed-tests after)) (earlier (failed-tests before)))
        (and (ran-to-the-end? after)    ; else it names too few
             (< 0 (length now) (length earlier))
             (lset<= string=? now earlier)))))

(define (ran-to-the-end? result)
  (and (assoc-ref result 'exit)
       (not (regexp-search (concat "(?m)^(panic|fatal error): |\\[(build|setup) failed\\]"
                                   "|Test suite failed to run")
                           (assoc-ref result 'text)))))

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

;; The lines of OUTPUT that say what went wrong, less the addresses that differ from run to run.
(define (complaints output)
  (map (lambda (found) (regexp-replace "\\b0x[0-9a-f]{8,}" (second found) "0x"))
       (regexp-search-all
        (concat "(?m)^[ \t]*(?|E +(assert .*)|[\\w./-]+:\\d+: (?!in )(.+)"
                "|(?:E +|name: ')?(\\w*Error)'?$"
                "|(?:E +)?((?:[\\w.]*(?:Error|Exception)(?: \\[\\w+\\])?:|Timeout|assertion "
                "|(?i:error|expected|actual|got|want|left|right|panic):) *[^\\s|].*))")
        output)))

;; Reading costs a small model a good part of what writing does, so only the error itself is kept.
(define (complaint output)
  (match (take-up-to (complaints output) 3)
    (() #f)
    (lines (string-clip (string-join (delete-duplicates lines) "\n") 200))))
