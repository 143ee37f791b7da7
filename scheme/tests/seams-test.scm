(test "a strategy's own definition of a library name is its own"
  (given-code (define (model-for request) "mine")
              (define current-model "mine")
              (define (agent-turn request) (concat (run-rounds "control") (model-for request))))
  (given-replies "control" "It is ")
  (check-equal "It is mine" (run-turn "go")))

(test "a name that is open changes the library"
  (given-code (define (sub-agent . arguments) "My plan."))
  (check-equal "My plan." (evaluate (make-plan "go"))))
