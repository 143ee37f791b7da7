(define (read-file name) (call "fs-read" `(path . ,name)))

(test "asks again after an empty reply, and tells the user"
  (given-replies "control" " \n" "Here it is.")
  (check-equal "Here it is." (run-turn "go"))
  (check-contains (sent "control" 2) "Your reply was empty")
  (check-contains (notes) "empty"))

(test "joins the pieces of an answer that was cut off"
  (given-replies "control" (cut-off "One, t") (cut-off "wo, ") "three.")
  (check-equal "One, two, three." (run-turn "count"))
  (check-contains (sent "control" 2) "One, t" "exactly where it stopped"))

(test "text that was cut off before a call is no part of the answer"
  (given-replies "control" (cut-off "Let me th") (read-file "a") "Done.")
  (check-equal "Done." (run-turn "go")))

(test "gives up on a model that never replies, and says what to try"
  (given-replies "control" "" (cut-off "") "" "")
  (check-contains (check-error 'stuck (run-turn "go")) "4 replies" "max_output"))

(test "a good round forgives earlier slips"
  (given-replies "control" "" "" "" (read-file "a") "" "" "" "Done.")
  (check-equal "Done." (run-turn "go")))

(test "warns a model that repeats itself, then ends the turn"
  (apply given-replies "control" (make-list 7 (read-file "a")))
  (check-contains (check-error 'stuck (run-turn "go")) "circles")
  (check-lacks (sent "control" 4) "repeating")
  (check-contains (sent "control" 5) "You are repeating"))

(test "notices a circle of several steps"
  (apply given-replies "control" (map read-file '("a" "b" "c" "a" "b" "c" "a" "b" "c")))
  (check-error 'stuck (run-turn "go")))

(test "the same call is no circle while its result changes"
  (apply given-replies "control" (append (make-list 9 (read-file "log")) '("Done.")))
  (apply given-results "fs-read" (map number->string (iota 9)))
  (check-equal "Done." (run-turn "watch the log"))
  (check-lacks (sent "control") "repeating"))

(test "editing and testing in turn is no circle, though the tests fail alike"
  (for-each (lambda (n)
              (given-replies "control"
                (call "fs-edit" `(new . ,n)) (call "shell-exec" '(command . "make test"))))
            (iota 8))
  (given-replies "control" "Done.")
  (run-turn "go")
  (check-lacks (sent "control") "repeating"))
