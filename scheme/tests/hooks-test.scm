(test "the hooks run in order around each round and call"
  (given-code
   (for-each (lambda (name) (add-hook! name (lambda arguments (log-note (symbol->string name)))))
             '(after-turn before-answer after-round after-tool before-tool before-round
               before-turn)))
  (given-replies "control" (call "fs-read") "Done.")
  (run-turn "go")
  (check-equal '("before-turn" "before-round" "before-tool" "after-tool" "after-round"
                 "before-round" "after-round" "before-answer" "after-turn")
               (string-lines (notes))))

(test "a refused call is not run, and the others are"
  (given-code
   (add-hook! 'before-tool
     (lambda (call)
       (when (equal? (assoc-ref (call-args call) 'path) "vendor")
         (refuse "vendor is off limits")))))
  (given-replies "control" (reply "" (call "fs-write" '(path . "vendor")) (call "fs-read")) "Done.")
  (run-turn "go")
  (check-equal '("fs-read") (tools-run))
  (check-contains (sent "control") "not executed: vendor is off limits"))

(test "a hook that breaks refuses the call"
  (given-code (add-hook! 'before-tool (lambda (call) (car '()))))
  (given-replies "control" (call "shell-exec") "Done.")
  (run-turn "go")
  (check-equal '() (tools-run)))

(test "a later hook cannot allow what an earlier one refused"
  (given-code (add-hook! 'before-tool (lambda (call) (refuse "no")))
              (add-hook! 'before-tool (lambda (call) #t)))
  (given-replies "control" (call "shell-exec") "Done.")
  (run-turn "go")
  (check-equal '() (tools-run)))

(test "tool hooks cover agent tools, and a helper's calls"
  (given-code
   (define-agent-tool "ask" "Ask" '() (lambda (call args) (sub-agent "S" "T" '("fs-read"))))
   (define-agent-tool "banned" "No" '() (lambda (call args) "it ran"))
   (add-hook! 'before-tool
     (lambda (call) (unless (equal? (assoc-ref call 'name) "ask") (refuse "only ask")))))
  (given-replies "control" (reply "" (call "ask") (call "banned")) "Done.")
  (given-replies "sub-agent" (call "fs-read") "Could not.")
  (run-turn "go")
  (check-equal '() (tools-run))
  (check-contains (sent "control") "Could not." "only ask"))

(test "to refuse a round ends the turn before the request"
  (given-code (add-hook! 'before-round (lambda () (refuse "it is Friday"))))
  (check-contains (check-error 'refused (run-turn "deploy")) "it is Friday"))

(test "after a round, a hook can add a message"
  (given-code
   (add-hook! 'after-round
     (lambda (reply results) (when (any result-failed? results) (nudge "See NOTES.")))))
  (given-replies "control" (call "shell-exec") "Done.")
  (given-results "shell-exec" (tool-error "exit 2"))
  (run-turn "go")
  (check-contains (sent "control") "exit 2" "See NOTES."))

(test "an unknown hook lists the real ones"
  (check-contains (check-error 'usage (evaluate (add-hook! 'before-call list))) "before-tool"))

(test "a hook of the wrong arity is refused as it is added"
  (check-contains (check-error 'usage (evaluate (add-hook! 'after-tool (lambda (result) #t))))
                  "(lambda (call result) ...)"))

(test "a hook can be removed, but only by the very procedure"
  (given-code (define (object) (refuse "no")) (add-hook! 'before-round object))
  (check-error 'usage (evaluate (remove-hook! 'before-round (lambda () (refuse "no")))))
  (evaluate (remove-hook! 'before-round object))
  (given-replies "control" "Done.")
  (check-equal "Done." (run-turn "go")))

(test "to refuse an answer sends the agent back to work"
  (given-code (add-hook! 'before-answer
                (lambda (request answer) (when (equal? answer "Hm.") (refuse "Say more.")))))
  (given-replies "control" "Hm." "Done.")
  (check-equal "Done." (run-turn "go"))
  (check-contains (sent "control") "Hm." "Say more."))

(test "after-turn is given the answer, or #f after an error"
  (given-code (add-hook! 'after-turn (lambda (request answer) (log-note (concat request answer)))))
  (given-replies "control" "Done." (failure 'auth))
  (run-turn "a")
  (check-error 'auth (run-turn "b"))
  (check-equal "aDone.\nb#f" (notes)))
