(given-model "wise")

(test "--strategy plan plans with no tools, and only the plan joins the conversation"
  (given-strategy "plan.scm")
  (given-instructions "Use tabs.")
  (given-replies "planner" "1. Read. 2. Edit.")
  (given-replies "control" "Done.")
  (run-turn "mend it")
  (check-equal '() (offered "planner"))
  (check-contains (sent "planner") "You plan" "Use tabs." "mend it")
  (check-contains (sent "control") "mend it" "1. Read. 2. Edit.")
  (check-lacks (sent "control") "You plan"))

(test "the default loop does not plan"
  (given-replies "control" "Done.")
  (run-turn "mend it")
  (check-equal '() (events "context.narrow")))

(test "each task gets a plan, and its planner is told what came before"
  (given-strategy "plan.scm")
  (given-replies "control" "Plan A." "Done." "Plan B." "Done.")
  (run-turn "rename foo")
  (run-turn "the same for bar")
  (check-contains (sent "planner") "rename foo" "The task to plan:\nthe same for bar"))

(test "the task goes on when the planner gives nothing"
  (given-strategy "plan.scm")
  (given-replies "planner" "" "" "")
  (given-replies "control" "Done.")
  (check-equal "Done." (run-turn "mend it"))
  (check-contains (notes) "no plan"))

(test "a judge sends the plan back with its reasons, and sees nothing but task and plan"
  (given-options '(judge . "wise"))
  (given-replies "planner" "Vague plan." "Exact plan.")
  (given-replies "wise" "SCORE: 3\nIt runs no tests." "SCORE: 7")
  (given-replies "control" "Done.")
  (run-turn "mend it")
  (check-equal '("The task:\nmend it\n\nThe plan:\nExact plan.")
               (assoc-ref (request-to "wise") 'messages))
  (check-contains (sent "planner") "Vague plan." "It runs no tests.")
  (check-contains (sent "control") "Exact plan.")
  (check-lacks (sent "control") "Vague" "SCORE")
  (check-contains (notes) "3/10" "7/10"))

(test "a judge can send a plan back only three times"
  (given-options '(judge . "wise"))
  (given-replies "planner" "Plan 1." "Plan 2." "Plan 3." "Plan 4.")
  (apply given-replies "wise" (make-list 4 "Score: 0"))
  (given-replies "control" "Done.")
  (run-turn "mend it")
  (check-contains (sent "control") "Plan 4.")
  (check-contains (notes) "back 3 times"))

(test "a judge that fails, or gives no score, is reported and does not block"
  (given-options '(judge . "wise"))
  (given-replies "control" "Plan." "Done." "Plan." "Done.")
  (given-replies "wise" (failure 'quota) "Lovely weather.")
  (check-equal "Done." (run-turn "one"))
  (check-equal "Done." (run-turn "two"))
  (check-contains (notes) "wise failed" "quota" "wise failed" "no score"))

(test "a judge and a planning strategy make one plan between them"
  (given-strategy "plan.scm")
  (given-options '(judge . "wise"))
  (given-replies "control" "Plan." "Done.")
  (given-replies "wise" "9")
  (run-turn "mend it")
  (check-equal '("control" "wise" "control") (models-asked)))

(test "scores are read as models write them"
  (check-equal '(8 10 6 7 4 5 #f #f #f)
               (evaluate (map plan-score
                              '("SCORE: 8" "**Score:** 10/10" "Step 2 is weak. Score = 6.5" " 7/10"
                                "{\"score\": 4}"
                                "I would score it later on, having read it all.\nSCORE: 5"
                                "Step 2 is weak." "SCORE: 85" "")))))

(test "/plan starts once the user approves"
  (given-strategy "plan.scm")
  (given-answers #t)
  (given-replies "control" "1. Edit." "Done.")
  (check-equal "Done." (run-turn "/plan mend it"))
  (check-contains (questions) "1. Edit.")
  (check-contains (sent "control") "mend it" "1. Edit.")
  (check-lacks (sent "control") "/plan"))

(test "a plan that is not approved leaves nothing behind"
  (given-answers #f)
  (given-replies "control" "1. Delete it all." "Hello.")
  (check-contains (run-turn "/plan tidy up") "not approved")
  (run-turn "hi")
  (check-equal '("hi") (assoc-ref (request-to "control") 'messages)))

(test "/plan needs a task"
  (check-contains (check-error 'usage (run-turn "/plan")) "/plan TASK"))

(test "the planner is told the answer that a task refers to"
  (given-replies "control" "Either A: a cache, or B: an index.")
  (run-turn "how can it be faster?")
  (check-contains (evaluate (planner-brief "do B")) "faster?" "B: an index" "to plan:\ndo B"))

(test "after some work, the gate plans afresh"
  (given-code (define (agent-turn request) (plan-gate request) (model-turn) (plan-gate request)))
  (given-replies "control" "Plan A." "That failed." "Plan B.")
  (check-equal "Plan B." (run-turn "mend it")))
