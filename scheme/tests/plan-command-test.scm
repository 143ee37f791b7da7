(define (verdict accepted text) `((accepted . ,accepted) (text . ,text) (asked . #t)))

(test "the planner reads the code, and the work starts on what it read once the user accepts"
  (given-strategy "plan")
  (given-answers #t)
  (given-results "fs-read" "THE CODE")
  (given-replies "control" (call "fs-read") "1. Edit." "Done.")
  (check-equal "Done." (run-turn "/plan fix it"))
  (check-equal "1. Edit." (assoc-ref (car (events "confirm")) 'detail))
  (check-contains (sent "control") "fix it" "THE CODE" "accepted" "Follow it" "1. Edit.")
  (check-lacks (sent "control") "/plan"))

(test "the user's words get a revised plan, and their edit is the plan that is followed"
  (given-returns 'ask-about-plan (verdict #f "use a callback") (verdict #t "MY OWN PLAN"))
  (given-replies "control" "Plan A." "Plan B." "Done.")
  (check-equal "Done." (run-turn "/plan fix it"))
  (check-contains (sent "control" 2) "fix it" "Plan A." "use a callback" "still read-only")
  (check-contains (sent "control") "Plan B." "wrong:\nMY OWN PLAN"))

(test "after a plain no, the next message still has the task and the plan"
  (given-answers #f)
  (given-replies "control" "1. Delete it all." "Hello.")
  (check-contains (run-turn "/plan tidy up") "not approved")
  (run-turn "why?")
  (check-contains (sent "control") "tidy up" "1. Delete it all." "not accepted" "why?"))

(test "a judge can send the plan back before the user sees it"
  (given-model "wise")
  (given-options '(judge . "wise"))
  (given-answers #t)
  (given-replies "control" "Vague." "Exact." "Done.")
  (given-replies "wise" "SCORE: 2 No tests." "SCORE: 9")
  (run-turn "/plan fix it")
  (check-contains (sent "control" 2) "No tests.")
  (check-equal "Exact." (assoc-ref (car (events "confirm")) 'detail)))

(test "/plan needs a task"
  (check-contains (check-error 'usage (run-turn "/plan")) "/plan TASK"))
