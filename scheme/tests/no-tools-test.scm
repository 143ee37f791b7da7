(define (written tool . args)
  (string-append "<tool_call>" (json-emit `((name . ,tool) (arguments . ,args))) "</tool_call>"))

(test "the tools are described once, calls are read from text, and results are messages"
  (given-replies "control" (failure 'no-tools)
    (string-append "Looking.\n" (written "fs-read" '(path . "a")) "\nIt says INVENTED.")
    "It says hello." "Yes.")
  (given-results "fs-read" "hello")
  (check-equal "It says hello." (run-turn "what does it say?"))
  (run-turn "sure?")
  (check-equal '() (offered "control"))
  (check-contains (sent "control") "what does it say?" "fs-read: Read" "\"path\"" "Looking."
                  "<tool_call>" "result of fs-read:\nhello" "sure?")
  (check-lacks (sent "control") "INVENTED")
  (check-equal 2 (length (string-split (sent "control") "You have these tools")))
  (check-contains (notes) "refuses tools" "--strategy small"))

(test "hooks, agent tools and filters apply to such calls"
  (given-code
   (define-agent-tool "echo" "Echo" '(("text" "string" "T")) (lambda (call args) (cdar args)))
   (define (filter-result call result) (string-upcase (assoc-ref result 'text)))
   (add-hook! 'before-tool
     (lambda (call) (when (equal? (assoc-ref call 'name) "shell-exec") (refuse "no commands")))))
  (given-replies "control" (failure 'no-tools)
    (string-append (written "shell-exec" '(command . "ls")) (written "echo" '(text . "hi"))
                   (written "fs-read" '(path . "a")))
    "Done.")
  (run-turn "go")
  (check-equal '("fs-read") (tools-run))
  (check-contains (sent "control") "no commands" "echo:\nHI" "fs-read:\nOK"))

(test "a helper can run only its own tools"
  (given-replies "x" (failure 'no-tools) (written "shell-exec" '(command . "ls")) "Sorry.")
  (evaluate (sub-agent "S" "T" '("fs-read") "x"))
  (check-equal '() (tools-run))
  (check-contains (sent "x") "not offered")
  (check-lacks (sent "x" 2) "shell-exec"))

(test "another model keeps its tools"
  (given-model "other")
  (given-replies "control" (failure 'no-tools) "Done.")
  (given-replies "other" "Helped.")
  (run-turn "go")
  (evaluate (sub-agent "S" "T" '("fs-read") "x" '((model . "other"))))
  (check-equal '("fs-read") (offered "other")))

(test "of many results it sees those that fit, and a compaction keeps the tools but no result"
  (given-model "control" '(num_ctx . 8192))
  (apply given-results "fs-read" (make-list 12 (string-append "FILE" (make-string 1600 #\x))))
  (given-replies "control" (failure 'no-tools)
    (apply string-append (make-list 12 (written "fs-read" '(path . "a")))) "Read." "Note." "Yes.")
  (run-turn "THE TASK")
  (check-contains (sent "control") "FILE" "FILE" "FILE" "ask again")
  (run-turn "/compact")
  (run-turn "there?")
  (check-contains (sent "control") "THE TASK" "Note." "You have these tools")
  (check-lacks (sent "control") "FILE"))
