(given-strategy "code-action.scm")

(define (result-of code)
  (given-replies "control" (call "run-scheme" `(code . ,code)) "Done.")
  (run-turn "the task")
  (last (assoc-ref (request-to "control") 'messages)))

(test "one round's code reads several files and asks a model about each"
  (given-results "fs-read" "first file" "second file")
  (given-replies "llm" "One." "Two.")
  (check-equal "the task(\"One.\" \"Two.\")"
               (result-of "(define (ask path) (llm (tool \"fs-read\" `((path . ,path)))))
                           (display task)
                           (map ask '(\"a\" \"b\"))"))
  (check-contains (sent "llm") "second file"))

(test "the user's hooks apply to the code's calls, and the code cannot change them"
  (given-code (add-hook! 'before-tool
                (lambda (call) (when (equal? (assoc-ref call 'name) "shell-exec") (refuse "no")))))
  (check-equal "no" (result-of "(define (run-calls calls) '()) (tool \"shell-exec\" '())"))
  (check-contains (result-of "(call-tool \"shell-exec\" '())") "call-tool")
  (check-equal '() (tools-run)))
