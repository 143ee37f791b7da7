(given-strategy "fallback")
(given-model "spare" '(labels "fallback"))

(test "a rate limit moves the work, with its history, to the spare for that turn"
  (given-replies "control" (call "fs-read") (failure 'rate-limit) "Back.")
  (given-results "fs-read" "the file")
  (given-replies "spare" "Done.")
  (check-equal "Done." (run-turn "fix it"))
  (check-contains (sent "spare") "fix it" "the file")
  (check-contains (notes) "from control to spare")
  (check-equal "Back." (run-turn "again")))

(test "a wrong key is reported, not worked around"
  (given-replies "control" (failure 'auth))
  (check-error 'auth (run-turn "fix it")))

(test "the last model's failure ends the turn"
  (given-replies "control" (failure 'quota))
  (given-replies "spare" (failure 'server))
  (check-error 'server (run-turn "fix it")))

(test "it covers another strategy's loop, whose options it keeps"
  (given-code (define (agent-turn request) (run-rounds "control" '((tools "fs-read")))))
  (given-replies "control" (failure 'server))
  (given-replies "spare" "Done.")
  (run-turn "fix it")
  (check-equal '("fs-read") (offered "spare")))
