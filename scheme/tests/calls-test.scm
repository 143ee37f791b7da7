(given-model "small")
(given-code
 (define-agent-tool "research" "Find something out"
   '(("question" "string" "What to find out") ("depth" "integer" "How hard to try" optional))
   (lambda (call args)
     (let ((question (assoc-ref args 'question)))
       (sub-agent "You research." question '("fs-read") question)))))

(define (research question) (call "research" `(question . ,question)))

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
  (check-contains (sent "control") "Quick found." "stopped the turn"))

(test "a handler may answer its call itself, or return nothing"
  (given-code (define-agent-tool "a" "A" '() (lambda (call args) (answer-call call "mine")))
              (define-agent-tool "b" "B" '() (lambda (call args) (log-note "b ran"))))
  (given-replies "control" (reply "" (call "a") (call "b")) "Ok.")
  (run-turn "go")
  (check-equal '("mine" "done") (take-right (assoc-ref (request-to "control") 'messages) 2)))

(test "a mistake in a handler names its line"
  (given-code (define-agent-tool "t" "T" '() (lambda (call args) (car args))))
  (given-replies "control" (call "t") "Ok.")
  (run-turn "go")
  (check-contains (sent "control") "given-code:1: car"))

(test "use-tool passes the hooks and the wrappers, where call-tool does not"
  (given-code
   (add-hook! 'before-tool
     (lambda (call) (when (equal? (assoc-ref (call-args call) 'path) "key") (refuse "no keys"))))
   (wrap-tool! "fs-read"
               (lambda (inner call args) (concat "<" (assoc-ref (inner args) 'text) ">"))))
  (given-results "fs-read" "one" "two")
  (check-equal '("no keys" "<one>" "two")
               (evaluate (map (lambda (result) (assoc-ref result 'text))
                              (list (use-tool "fs-read" '((path . "key")))
                                    (use-tool "fs-read" '((path . "a")))
                                    (call-tool "fs-read" '((path . "key"))))))))

(test "use-tool cannot reach a tool that was removed"
  (given-code (remove-tool! "shell-exec"))
  (check (evaluate (result-failed? (use-tool "shell-exec" '((command . "ls"))))))
  (check-equal '() (tools-run)))

(test "a misspelt key in a hook refuses a call from text, as it does any other"
  (given-code (add-hook! 'before-tool (lambda (call) (when (assoc-ref call 'nmae) (refuse "no")))))
  (check-contains (evaluate (assoc-ref (use-tool "shell-exec" '()) 'text)) "no key nmae"))
