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

(test "out of rounds, the same model wraps up with the same tools, for the cache's sake"
  (given-replies "small" (call "fs-read" '(path . "a")) (call "fs-read" '(path . "b")) "So far: a.")
  (check-equal "So far: a."
               (evaluate (sub-agent "S" "T" '("fs-read") "x" '((model . "small") (rounds . 2)))))
  (check-equal '("small" "small" "small") (models-asked))
  (check-equal '("fs-read") (offered "small")))

(test "a call in place of the wrap-up is not run, and the tools are taken away"
  (given-replies "x" (call "fs-read") (reply "One more." (call "fs-read")) "So far: a.")
  (check-equal "So far: a." (evaluate (sub-agent "S" "T" '("fs-read") "x" '((rounds . 1)))))
  (check-equal '("fs-read") (tools-run))
  (check-equal '() (offered "x")))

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

(test "tools that are no list, or options in the name's place, are refused"
  (check-contains (check-error 'usage (evaluate (sub-agent "S" "T" "fs-read"))) "a list of tools")
  (check-contains (check-error 'usage (evaluate (sub-agent "S" "T" '() '((model . "small")))))
                  "a name, and then options"))

(test "a wrong option is named, with those that there are"
  (check-contains (check-error 'usage (evaluate (sub-agent "S" "T" '() "x" '((modle . "small")))))
                  "sub-agent has no option modle" "model rounds" "temperature"))

(test "a helper's context names the call that it answers, and no context inside it does"
  (given-replies "control" (research "q") "Ok.")
  (given-replies "q" (call "fs-read") (failure 'overflow))
  (given-replies "compaction" "Note." "Found.")
  (run-turn "go")
  (check-equal (list (assoc-ref (last (events "tool.result")) 'call) #f #f)
               (map (lambda (narrow) (assoc-ref narrow 'call)) (events "context.narrow"))))

(test "a helper that inherits sees the conversation, and adds nothing to it"
  (given-replies "control" "It is 42." "Still 42." "Yes.")
  (run-turn "the number?")
  (evaluate (sub-agent #f "ERRAND" #t "x" '((inherit . #t))))
  (check-contains (sent "x") "the number?" "It is 42." "ERRAND")
  (check-equal (offered "control" 1) (offered "x"))
  (run-turn "there?")
  (check-lacks (sent "control") "ERRAND"))

(test "choose-best reads a number, and falls back on the first item"
  (given-replies "chooser" "Attempt 2." "7" "Neither.")
  (check-equal '(b a a z)
               (evaluate (map (lambda (items) (choose-best "T" items symbol->string))
                              '((a b) (a b) (a b) (z))))))
