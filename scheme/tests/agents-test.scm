(given-model "small")
(given-code
 (define-agent-tool "research" "Find something out"
   '(("question" "string" "What to find out") ("depth" "integer" "How hard to try" optional))
   (lambda (call args)
     (let ((question (assoc-ref args 'question)))
       (sub-agent "You research." question '("fs-read") question)))))

(define (research question) (call "research" `(question . ,question)))

(test "a sub-agent sees only its task, and its caller only its answer"
  (given-replies "control" (research "where is main") "In a.py.")
  (given-replies "where is main" (call "fs-read") "a.py, line 3")
  (given-results "fs-read" "the whole file")
  (run-turn "my private request")
  (check-equal "You research.\nwhere is main" (sent "where is main" 1))
  (check-equal '("fs-read") (offered "where is main"))
  (check-contains (sent "control") "a.py, line 3")
  (check-lacks (sent "control") "the whole file"))

(test "a sub-agent cannot run a tool that it was not offered"
  (given-replies "sub-agent" (reply "" (call "shell-exec") (research "more")) "Sorry.")
  (evaluate (sub-agent "S" "T" '("fs-read")))
  (check-equal '() (tools-run))
  (check-contains (sent "sub-agent") "not offered a tool shell-exec" "not offered a tool research"))

(test "out of rounds, the same model wraps up with no tools"
  (given-replies "small" (call "fs-read" '(path . "a")) (call "fs-read" '(path . "b")) "So far: a.")
  (check-equal "So far: a."
               (evaluate (sub-agent "S" "T" '("fs-read") "x" '((model . "small") (rounds . 2)))))
  (check-equal '("small" "small" "small") (models-asked))
  (check-equal '() (offered "small")))

(test "an error folds the context, and is the very object that was raised"
  (given-code (define problem (list 'mine))
              (add-hook! 'before-round (lambda () (raise problem))))
  (check-equal '(#t 0)
               (evaluate (guard (e (#t (list (eq? e problem) (assoc-ref (context-info) 'depth))))
                           (sub-agent "S" "T" '())))))

(test "sub-agents nest, to a limit"
  (given-code
   (define-agent-tool "deeper" "Go down" '() (lambda (call args) (sub-agent "S" "T" '("deeper")))))
  (apply given-replies "control" (append (make-list 5 (call "deeper")) (make-list 5 "Up.")))
  (run-turn "go")
  (check-contains (sent "control" 6) "at most 4 deep"))

(test "calls in one reply run in branches, and their results stand in call order"
  (given-replies "control" (reply "" (research "slow") (research "quick") (call "fs-search")) "Ok.")
  (given-replies "slow" (call "fs-read" '(path . "a")) (call "fs-read" '(path . "b")) "Slow found.")
  (given-replies "quick" "Quick found.")
  (given-results "fs-search" "Search found.")
  (run-turn "go")
  (check-equal '("1.0" "1.1")
               (list-sort string<? (map (lambda (narrow) (assoc-ref narrow 'branch))
                                        (events "context.narrow"))))
  (check-contains (sent "control") "Slow found." "Quick found." "Search found."))

(test "more calls than the limit run in batches"
  (given-code (set! side-by-side-limit 2))
  (given-replies "control" (reply "" (research "q") (research "q") (research "q")) "Ok.")
  (given-replies "q" "Found." "Found." "Found.")
  (run-turn "go")
  (check-equal '("1.0" "1.1" "2.0")
               (map (lambda (narrow) (assoc-ref narrow 'branch)) (events "context.narrow"))))

(test "a context that a handler leaves open is folded"
  (given-code
   (define-agent-tool "ask" "Ask" '()
     (lambda (call args) (narrow-context "S") (add-message "ERRAND") (reply-text (model-turn)))))
  (given-replies "control" (call "ask") "Found." "Done.")
  (run-turn "the task")
  (check-contains (sent "control") "the task" "Found.")
  (check-lacks (sent "control") "ERRAND"))

(test "one failed helper does not cancel the one beside it"
  (given-replies "control" (reply "" (research "bad") (research "good")) "Ok.")
  (given-replies "bad" (failure 'quota))
  (given-replies "good" (call "fs-read") "Good found.")
  (run-turn "go")
  (check-contains (sent "control") "quota failure" "Good found."))

(test "a helper that has finished keeps its result when the turn is stopped"
  (given-replies "control" (reply "" (research "quick") (research "slow")) "Ok.")
  (given-replies "quick" "Quick found.")
  (apply given-replies "slow"
         (append (map (lambda (n) (call "fs-read" `(path . ,n))) (iota 10)) (list (stop))))
  (check-error 'stopped (run-turn "go"))
  (run-turn "go on")
  (check-contains (sent "control") "Quick found." "not executed"))

(test "bad arguments come back as a result that says what to send"
  (for-each (lambda (example)
              (given-replies "control" (call "research" (first example)) "Ok.")
              (run-turn "go")
              (check-contains (last (assoc-ref (request-to "control") 'messages)) (second example)))
            '(("{\"question\":" "one JSON object")
              ("[1]" "one JSON object")
              ("{}" "`question` as a JSON string")
              ("{\"question\": null}" "`question` as a JSON string")
              ("{\"question\": \"q\", \"depth\": \"3\"}" "`depth` as a JSON integer"))))

(test "a hidden tool is offered only where it is named"
  (given-code (define-agent-tool "peek" "Peek" '() (lambda (call args) "seen") '((hidden . #t))))
  (given-replies "control" (call "peek") "Ok." (call "peek") "Ok.")
  (run-turn "go")
  (check-contains (sent "control") "not offered a tool peek")
  (evaluate (sub-agent "S" "T" '("peek")))
  (check-contains (sent "sub-agent") "seen"))

(test "a badly declared tool is refused where it is declared"
  (check-error 'usage (evaluate (define-agent-tool "t" "doc" '("question" "string" "doc") list))))

(test "a handler may answer its call itself, or return nothing"
  (given-code (define-agent-tool "a" "A" '() (lambda (call args) (answer-call call "mine")))
              (define-agent-tool "b" "B" '() (lambda (call args) (log-note "b ran"))))
  (given-replies "control" (reply "" (call "a") (call "b")) "Ok.")
  (run-turn "go")
  (check-equal '("mine" "done") (take-right (assoc-ref (request-to "control") 'messages) 2)))

(test "tools that are no list, or options in the name's place, are refused"
  (check-contains (check-error 'usage (evaluate (sub-agent "S" "T" "fs-read"))) "a list of tools")
  (check-contains (check-error 'usage (evaluate (sub-agent "S" "T" '() '((model . "small")))))
                  "a name, and then options"))

(test "a mistake in a handler names its line"
  (given-code (define-agent-tool "t" "T" '() (lambda (call args) (car args))))
  (given-replies "control" (call "t") "Ok.")
  (run-turn "go")
  (check-contains (sent "control") "given-code:1: car"))
