(given-strategy "json-judge.scm")
(given-model "wise" '(labels "judge"))

(define (verdict done reason) (json-emit `((reason . ,reason) (done . ,done))))

(test "most verdicts against send the agent back, once"
  (given-replies "control" "First." "Second.")
  (given-replies "wise" (verdict #f "No test.") (verdict #t "Fine.") (verdict #f "No test."))
  (check-equal "Second." (run-turn "fix it"))
  (check-contains (sent "control") "not done: No test."))

(test "a reply that does not fit the schema has no vote"
  (given-replies "control" "First.")
  (given-replies "wise" "Lovely." "{\"done\": false}" (verdict #t "Fine."))
  (check-equal "First." (run-turn "fix it"))
  (check-contains (notes) "0 of 1"))
