(given-model "cheap" '(labels "fast" "code") '(num_ctx . 8192) '(description . "Good at tests"))
(given-model "other")
(given-model "private")

(define (delegate task . model)
  (apply call "delegate" `(task . ,task) (map (lambda (name) (cons 'model name)) model)))

(test "with no model exposed there is no tool"
  (given-replies "control" (delegate "do it" "cheap") "Ok.")
  (run-turn "go")
  (check (not (member "delegate" (offered "control"))))
  (check-equal '("control" "control") (models-asked)))

(test "an empty task lists the exposed models as they are then"
  (given-options '(delegates "cheap" "other"))
  (given-replies "control" (delegate "") "Ok." (delegate " ") "Ok.")
  (run-turn "who is there?")
  (check-contains (sent "control")
                  "cheap: context 8192; labels: fast, code; Good at tests"
                  "other: context 32768; labels: none")
  (check-lacks (sent "control") "private")
  (given-model "cheap" '(labels "slow"))
  (run-turn "and now?")
  (check-contains (sent "control") "labels: slow"))

(test "a model that is not exposed is refused"
  (given-options '(delegates "cheap"))
  (given-replies "control" (reply "" (delegate "t" "private") (delegate "t" "control")) "Ok.")
  (run-turn "go")
  (check-contains (sent "control") "private is not exposed" "control is not exposed" "- cheap")
  (check-equal '("control" "control") (models-asked)))

(test "the helper gets the task alone, and every tool but delegate"
  (given-options '(delegates "cheap" "other"))
  (given-replies "control" (delegate "write tests") "Ok.")
  (given-replies "cheap" (delegate "pass it on" "other") "Written.")
  (run-turn "my private request")
  (check-equal (delete "delegate" (offered "control")) (offered "cheap"))
  (check-equal '("write tests") (assoc-ref (request-to "cheap" 1) 'messages))
  (check-contains (sent "cheap") "not offered a tool delegate")
  (check-contains (sent "control") "Written."))

(test "a helper that fails answers with its error, and the turn goes on"
  (given-options '(delegates "cheap"))
  (given-replies "control" (delegate "write tests" "cheap") "I did it myself.")
  (given-replies "cheap" (failure 'unreachable))
  (check-equal "I did it myself." (run-turn "go"))
  (check-contains (sent "control") "unreachable")
  (check-contains (notes) "The helper on cheap failed"))
