(test "a strategy's definition of a private name is its own"
  (given-code (define (call-then . arguments) "mine")
              (define (agent-turn request)
                (with-folded-context (#f "helper")
                  (add-message request)
                  (concat (run-rounds "control") (call-then)))))
  (given-replies "control" "It is ")
  (check-equal "It is mine" (run-turn "go")))

(test "a documented name changes the library"
  (given-code (define (make-plan request) "MY PLAN")
              (define (agent-turn request) (plan-gate request)))
  (check-equal "MY PLAN" (run-turn "go")))

(test "a definition that the library cannot call is pointed out"
  (given-code (define (model-for task size) "mine"))
  (check-contains (notes) "replaces the library's model-for" "with 1 argument" "rename it"))
