;; A context of 8192 has a high water of 4608 tokens, and keeps 3456 bytes word for word.
(given-model "control" '(num_ctx . 8192))

(define (bulk word bytes) (string-append word (make-string bytes #\x)))
(define (read-file n) (call "fs-read" `(path . ,n)))

;; One reply that takes its context past the threshold.
(define (filling-round)
  (given-results "fs-read" "FILE")
  (reply (bulk "Thinking aloud" 13000) (read-file 0)))

(define (compactions)
  (filter (lambda (narrow) (assoc-ref narrow 'lasting)) (events "context.narrow")))

(test "a paste that no request can hold is summarised in pieces"
  (given-replies "compaction" "Piece 1." "Pieces 1-2." "Pieces 1-3." "Pieces 1-4." "All of it."
                 "Done.")
  (check-equal "Done." (run-turn (string-append (bulk "Find the fault:" 30000) "THE END")))
  (check-contains (sent "control" 5) "Pieces 1-4." "THE END")
  (check-contains (sent "control") "Find the fault:" "THE END" "All of it."))

(test "the user is told when a paste needs too many pieces"
  (given-code (define summary-pieces 2))
  (given-replies "control" "Piece 1." "Pieces 1-2." "Done.")
  (run-turn (string-append (bulk "Why:" 30000) "THE END"))
  (check-contains (sent "control" 2) "THE END")
  (check-contains (notes) "left out"))

(test "the work done before such a paste gets a summary of its own"
  (given-results "fs-read" "port = 8123")
  (given-replies "control" (read-file 1) "I moved the port.")
  (run-turn "move the port")
  (apply given-replies "control" (append (make-list 5 "A log.") '("Moved to 8123." "Done.")))
  (run-turn (bulk "Now why this:" 30000))
  (check-contains (sent "control" 8) "fs-read" "port = 8123" "I moved the port.")
  (check-contains (sent "control") "move the port" "Now why this:" "A log." "Moved to 8123."))

(test "a failed note loses nothing, and is not tried again every round"
  (given-replies "control" (filling-round) (failure 'server) (read-file 9) (read-file 10) "Done.")
  (check-equal "Done." (run-turn "the task"))
  (check-equal '() (compactions))
  (check-contains (sent "control" 3) "the task" "FILE")
  (check-lacks (sent "control" 3) "handover"))

(test "an empty note loses nothing"
  (given-replies "control" "Remember 42." " " "<think>Hm.</think>" "42.")
  (run-turn "a number?")
  (check-error 'refused (run-turn "/compact"))
  (run-turn "which?")
  (check-contains (sent "control") "Remember 42."))

(test "a call, written or real, is no note: it does not run, and the model is asked again"
  (for-each (lambda (junk)
              (given-replies "control" "Found 42." junk "The note." "Ok.")
              (run-turn "look")
              (run-turn "/compact")
              (check-equal '() (offered "control"))
              (run-turn "go on")
              (check-contains (sent "control") "your note:\nThe note."))
            (list (reply "Let me check once more." (read-file 1))
                  "<tool_call>\n<function=fs-read>\n</function>\n</tool_call>"
                  "{\"name\": \"fs-read\", \"arguments\": {}}"
                  (cut-off (apply string-append (make-list 99 "And then. ")))))
  (check-equal '() (tools-run)))

(test "the note's request has the tools of the loop that it interrupts"
  (given-code (define (agent-turn request) (run-rounds "control" '((tools "fs-read")))))
  (given-replies "control" (filling-round) "The note." "Done.")
  (run-turn "the task")
  (check-equal '("fs-read") (offered "control" 2)))

(test "/compact does not say that a context with room to spare is full"
  (given-replies "control" "Hello." "The note.")
  (run-turn "hi")
  (run-turn "/compact")
  (check-contains (sent "control") "handover note")
  (check-lacks (sent "control") "full"))
