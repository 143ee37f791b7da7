;;; --strategy small: fix a failing test with a model that is too weak to drive tools. Scheme runs
;;; the tests and finds the code; the model only proposes short edits, and the tests choose.

(include "small/suspects.scm")
(include "small/proposals.scm")

;; How many functions are looked at, and how many times each is come back to.
(define suspect-count 3)
(define passes 3)

(define-around (agent-turn inner request)
  (let* ((command (test-command request))
         (began (current-second))
         (result (and command (call-tool "shell-exec" `((command . ,command)))))
         (seconds (+ 10 (* 3 (- (current-second) began)))) ; an edit may loop for ever
         (failure (and result (result-failed? result) (assoc-ref result 'text)))
         (suspects (if failure (take-up-to (find-suspects request failure) suspect-count) '())))
    (if (null? suspects)
        (inner request)
        (repair suspects request failure `((command . ,command) (timeout . ,(ceiling seconds)))))))

;; The user's --until, else the project's usual command. A question is not taken for a repair.
(define (test-command request)
  (or (session-until)
      (and (regexp-search "(?i)\\b(fix|repair|debug|make .* pass)\\b" request)
           (usual-test-command))))

(define (usual-test-command)
  (any (match-lambda ((glob command) (and (pair? (project-files glob)) command)))
       '(("/Cargo.toml" "cargo test -q")
         ("/go.mod" "go test ./...")
         ("/package.json" "npm test --silent")
         ("{conftest.py,pytest.ini,pyproject.toml}" "python3 -B -m pytest -q -x --tb=short")
         ("test*.py" "python3 -B -m unittest -q"))))

;; Edits are tried in a workspace, so the project gets only the one that passes.
(define (repair suspects request failure test)
  (define workspace (new-workspace))
  (define tried '())
  (define (works? suspect code)
    (and (not (member code tried))
         (not (string=? code (assoc-ref suspect 'code)))
         (begin (set! tried (cons code tried))
                (with-workspace workspace (lambda () (passes-with? suspect code test))))))
  (define (fix suspect pass)
    (let ((code (propose suspect request failure pass (lambda (code) (works? suspect code)))))
      (and code
           (edit suspect (assoc-ref suspect 'code) code)
           (concat "I changed " (assoc-ref suspect 'name) " in " (assoc-ref suspect 'path)
                   ", and `" (assoc-ref test 'command) "` now passes."))))
  (let ((answer (any (lambda (pass) (any (lambda (suspect) (fix suspect pass)) suspects))
                     (iota passes))))
    (unless answer
      (raise-error 'stuck (concat "none of the model's " (length tried) " edits made the tests "
                                  "pass, so the project is as it was")))
    (nudge answer)
    answer))

(define (passes-with? suspect code test)
  (let ((original (assoc-ref suspect 'code)))
    (and (edit suspect original code)
         (or (succeeded? (use-tool "shell-exec" test))
             (begin (edit suspect code original) #f)))))

(define (edit suspect old new)
  (succeeded? (use-tool "fs-edit" `((path . ,(assoc-ref suspect 'path)) (old . ,old) (new . ,new)))))

(define (succeeded? result) (equal? (assoc-ref result 'status) "ok"))
