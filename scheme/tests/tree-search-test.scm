(given-strategy "tree-search")

(define (given-checks . outputs)
  (given-options '(until . "make test"))
  (apply given-returns 'check-until
         (map (lambda (output) `((passed . ,(equal? output "ok")) (output . ,output))) outputs)))

(test "a step that changes nothing in the failure is taken back, and the next is told of it"
  (given-checks "2 failed" "2 failed" "1 failed" "ok" "ok")
  (given-returns 'changes "+wrong" "+half" "+rest")
  (given-replies "search step" "Wrong way." "Half." "The rest.")
  (check-equal "Half.\n\nThe rest." (run-turn "fix it"))
  (check-contains (sent "search step" 2) "fix it" "2 failed" "Undone" "Wrong way." "+wrong")
  (check-contains (sent "search step" 3) "fix it" "1 failed")
  (check-lacks (sent "search step" 3) "Wrong way."))

(test "a search that finds nothing fails the turn"
  (given-checks "failed" "failed" "failed")
  (given-replies "search step" "One." "Two.")
  (check-contains (check-error 'stuck (run-turn "fix it")) "as they were"))

(test "if the command passes already, the default loop does the task"
  (given-checks "ok" "ok")
  (given-replies "control" "Done.")
  (check-equal "Done." (run-turn "tidy up")))

(test "so it does with no command, and the user is told"
  (given-replies "control" "Done.")
  (run-turn "fix it")
  (check-contains (notes) "No --until"))
