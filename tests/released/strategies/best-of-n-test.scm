(given-strategy "best-of-n.scm")

(test "candidates propose without seeing each other, then one model acts"
  (given-model "a" '(labels "candidate"))
  (given-model "b" '(labels "candidate"))
  (given-replies "candidate 1" "Idea one.")
  (given-replies "candidate 2" "Idea two.")
  (given-replies "candidate 3" "Idea three.")
  (given-replies "control" "Took the second.")
  (check-equal "Took the second." (run-turn "mend it"))
  (check-equal '("a" "a" "b" "control") (list-sort string<? (models-asked)))
  (check-equal '("mend it") (assoc-ref (request-to "candidate 3") 'messages))
  (check-equal '("fs-read" "fs-search") (offered "candidate 1"))
  (check-contains (sent "control") "Idea one." "Idea two." "Idea three."))

(test "a candidate that fails is left out"
  (given-replies "candidate 1" (failure 'rate-limit))
  (given-replies "candidate 2" (call "fs-read") "Idea two.")
  (given-replies "candidate 3" (failure 'server))
  (given-replies "control" "Done.")
  (run-turn "mend it")
  (check-contains (sent "control") "Idea two."))
