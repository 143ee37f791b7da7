(test "a message is known by its origin, whatever its words"
  (given-replies "control" "" "Ok." "Ok." "The note.")
  (run-turn "[nodwyn] keep me")
  (check-equal '(#f #t) (evaluate (map nudge? (context-messages))))
  (run-turn "[Attached file: no]")
  (run-turn "/compact")
  (check-equal '("user" "user" "nudge")
               (evaluate (map (lambda (record) (assoc-ref record 'origin)) (message-records))))
  (check-equal '() (evaluate (task-attachments "something else"))))

(test "a brief has the task and what was added since, but no nudge and no earlier task"
  (given-code (define (agent-turn request)
                (add-message "ADDED")
                (nudge "NUDGE")
                (task-brief request)))
  (run-turn "first")
  (check-equal "second\n\nADDED" (run-turn "second")))

(test "a task that a command gave is a task like any other"
  (given-code (define-command "do" give-task)
              (define (agent-turn request) (add-message "ADDED") (task-brief "in other words")))
  (check-equal "in other words\n\nADDED" (run-turn "/do it")))
