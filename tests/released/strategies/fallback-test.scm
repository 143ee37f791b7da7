(given-strategy "fallback.scm")
(given-model "spare" '(labels "fallback"))

(test "a rate limit moves the work, with its history, to the spare for that turn"
  (given-replies "control" (call "fs-read") (failure 'rate-limit) "Back.")
  (given-results "fs-read" "the file")
  (given-replies "spare" "Done.")
  (check-equal "Done." (run-turn "mend it"))
  (check-contains (sent "spare") "mend it" "the file")
  (check-contains (notes) "from control to spare")
  (check-equal "Back." (run-turn "again")))

(test "a wrong key is reported, not worked around"
  (given-replies "control" (failure 'auth))
  (check-error 'auth (run-turn "mend it")))

(test "the last model's failure ends the turn"
  (given-replies "control" (failure 'quota))
  (given-replies "spare" (failure 'server))
  (check-error 'server (run-turn "mend it")))
