(define (read-file name) (call "fs-read" `(path . ,name)))

(test "runs calls until the model answers"
  (given-replies "control" (reply "Looking." (read-file "a") (read-file "b")) "It says hello.")
  (given-results "fs-read" "first file" "second file")
  (check-equal "It says hello." (run-turn "what do they say?"))
  (check-contains (sent "control" 2) "what do they say?" "Looking." "first file" "second file"))

(test "takes steering at the next round, after the results"
  (given-replies "control" (steering "use tabs" (read-file "a")) "Done.")
  (given-results "fs-read" "the file")
  (run-turn "go")
  (check-contains (sent "control" 2) "the file" "use tabs")
  (check-equal 1 (length (events "turn.end"))))

(test "steering gives a circling model a fresh start"
  (apply given-replies "control"
         (append (make-list 5 (read-file "a"))
                 (list (steering "keep polling" (read-file "a")) (read-file "a") "Done.")))
  (check-equal "Done." (run-turn "go")))

(test "a failed request ends the turn with its own kind"
  (given-replies "control" (failure 'auth))
  (check-error 'auth (run-turn "go")))

(test "a redefined run-calls takes effect in the shipped loop"
  (given-code (define (run-calls calls) (skip-tools calls "read-only today")))
  (given-replies "control" (read-file "a") "Fine.")
  (run-turn "go")
  (check-contains (sent "control") "read-only today")
  (check-equal '() (tools-run)))

(test "a redefined run-calls is never given an empty list, and may return anything"
  (given-code (define (run-calls calls) (list (answer-call (car calls) "mine") 42)))
  (given-replies "control" (read-file "a") "Fine.")
  (check-equal "Fine." (run-turn "go")))
