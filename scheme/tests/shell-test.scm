(test "/shell runs a command without a model, which sees its output in the next turn"
  (given-results "shell-exec" (command-result 1 "2 failed"))
  (run-turn "/shell make test")
  (check-contains (assoc-ref (first (calls-run)) 'args) "make test")
  (given-replies "control" "I will fix them.")
  (run-turn "why?")
  (check-contains (sent "control") "$ make test" "2 failed" "why?"))

(test "/shell needs a command"
  (check-contains (check-error 'usage (run-turn "/shell")) "/shell git status")
  (check-equal '() (calls-run)))
