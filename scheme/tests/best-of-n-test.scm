(given-strategy "best-of-n")

(define (check-that-gives passed) `((passed . ,passed) (output . "")))

(test "candidates work without seeing each other, and the chosen one's report is the answer"
  (given-model "a" '(labels "candidate"))
  (given-model "b" '(labels "candidate"))
  (given-replies "candidate 1" "Did one.")
  (given-replies "candidate 2" "Did two.")
  (given-replies "candidate 3" "Did three.")
  (given-replies "chooser" "2")
  (check-equal "Did two." (run-turn "fix it"))
  (check-equal '("a" "a" "b" "control") (list-sort string<? (models-asked)))
  (check-equal '("fix it") (assoc-ref (request-to "candidate 3") 'messages))
  (check (member "fs-edit" (offered "candidate 1")))
  (check-contains (sent "chooser") "fix it" "Did one." "Did two." "Did three."))

(test "a candidate that fails, or does not pass --until, is left out"
  (given-options '(until . "make test"))
  (apply given-returns 'check-until (map check-that-gives '(#f #t #t)))
  (given-replies "candidate 1" (failure 'rate-limit))
  (given-replies "candidate 2" "Did two.")
  (given-replies "candidate 3" (call "fs-read") (call "fs-search") "Did three.")
  (check-equal "Did three." (run-turn "fix it"))
  (check-contains (notes) "candidate 1 failed" "fails for candidate 2" "Kept candidate 3"))

(test "with no model labelled, the attempts see the conversation, which gains only the report"
  (given-replies "control" "One." "One." "One." "1" "Two." "Two." "Two." "1")
  (run-turn "first task")
  (run-turn "second task")
  (check-contains (sent "candidate 2") "first task" "reports:\nOne." "second task"))

(test "with no candidate left, the turn fails"
  (given-replies "control" (failure 'server) (failure 'server) (failure 'server))
  (check-error 'stuck (run-turn "fix it")))
