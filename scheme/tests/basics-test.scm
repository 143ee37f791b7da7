(test "string-clip keeps both ends, and measures in bytes"
  (check-equal "short" (evaluate (string-clip "short" 5)))
  (check-equal "ab [... 6 characters left out ...] ij" (evaluate (string-clip "abcdefghij" 4)))
  (check-equal "あ [... 3 characters left out ...] お" (evaluate (string-clip "あいうえお" 6)))
  (check-equal "あ [... 42 characters left out ...] お"
               (evaluate (string-clip (concat "あい" (make-string 40 #\x) "えお") 11))))

(test "concat writes what is not a string"
  (check-equal "3 of (a \"b\")" (evaluate (concat 3 " of " '(a "b")))))

(test "model-for picks the first name with the label, or else control"
  (given-model "b" '(labels "fast"))
  (given-model "a" '(labels "fast" "code"))
  (check-equal '("a" "control") (evaluate (list (model-for "fast") (model-for "slow")))))

(test "error-text describes anything that can be raised"
  (check-equal '("no such file \"a\" 2" "oops")
               (evaluate (list (guard (e (#t (error-text e))) (error "no such file" "a" 2))
                               (guard (e (#t (error-text e))) (raise 'oops))))))

(test "a label that no model has is reported, once"
  (evaluate (model-for "wroker") (model-for "wroker"))
  (check-equal "No model is labelled wroker, so the conversation's model is used." (notes)))

(test "define-around stacks, on the library's names and on primitives"
  (given-code (define-around (agent-turn inner request) (concat "(" (inner request) ")"))
              (define-around (agent-turn inner request) (concat "[" (inner request) "]"))
              (define-around (model-turn inner . arguments)
                (log-note "asked")
                (apply inner arguments)))
  (given-replies "control" "Done.")
  (check-equal "[(Done.)]" (run-turn "go"))
  (check-equal "asked" (notes)))

(test "refused reasoning is a failure at the model's end, and a misuse is not"
  (given-replies "control" (failure 'signature))
  (check (evaluate (add-message "go") (guard (e (#t (model-failure? e))) (model-turn) #f)))
  (check (evaluate (guard (e (#t (not (model-failure? e)))) (model-turn 1) #f))))
