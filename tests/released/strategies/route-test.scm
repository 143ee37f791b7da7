(given-strategy "route.scm")
(given-model "cheap" '(labels "worker"))
(given-model "big" '(labels "strong"))

(define (failing-rounds model)
  (for-each (lambda (n)
              (given-replies model (call "shell-exec" `(command . ,(list model n))))
              (given-results "shell-exec" (tool-error "exit 1")))
            (iota 3)))

(test "the worker is sent the task and the plan alone"
  (given-replies "control" "Old plan." "New plan.")
  (given-replies "cheap" "Old answer." "New answer.")
  (run-turn "old task")
  (check-equal "New answer." (run-turn "new task"))
  (check-equal '("control" "cheap" "control" "cheap") (models-asked))
  (check-contains (sent "cheap") "new task" "New plan.")
  (check-lacks (sent "cheap") "old task" "Old")
  (check-contains (notes) "Routing the task to cheap"))

(test "failing tools escalate, and the strong model sees what was tried"
  (given-replies "control" "Plan.")
  (failing-rounds "cheap")
  (given-replies "big" "Mended.")
  (check-equal "Mended." (run-turn "mend it"))
  (check-contains (sent "big") "mend it" "Plan." "exit 1" "taking over")
  (check-contains (notes) "from cheap to big: its tools failed"))

(test "repeats escalate"
  (given-replies "control" "Plan.")
  (apply given-replies "cheap" (make-list 3 (call "fs-read")))
  (given-replies "big" "Mended.")
  (run-turn "mend it")
  (check-contains (notes) "repeating itself"))

(test "too many rounds escalate"
  (given-replies "control" "Plan.")
  (apply given-replies "cheap" (map (lambda (n) (call "fs-read" `(path . ,n))) (iota 40)))
  (given-replies "big" "Mended.")
  (run-turn "mend it")
  (check-contains (notes) "40 rounds"))

(test "a worker that is down escalates"
  (given-replies "control" "Plan.")
  (given-replies "cheap" (failure 'unreachable))
  (given-replies "big" "Mended.")
  (check-equal "Mended." (run-turn "mend it")))

(test "it escalates at most twice, and the last model is left to finish"
  (given-model "bigger" '(labels "strong"))
  (given-model "biggest" '(labels "strong"))
  (given-replies "control" "Plan.")
  (for-each failing-rounds '("cheap" "big" "bigger"))
  (given-replies "bigger" "Mended.")
  (check-equal "Mended." (run-turn "mend it"))
  (check-equal '("control" "cheap" "big" "bigger") (delete-duplicates (models-asked))))

(test "with no worker, the conversation's model does the work and the user is told"
  (given-model "cheap" '(labels))
  (given-replies "control" "Plan." "Done.")
  (run-turn "mend it")
  (check-contains (notes) "labelled worker"))

(test "the rule and the test can each be redefined"
  (given-code (define (route-rule request plan) (if (string-contains plan "hard") "big" "cheap"))
              (define (diverged? progress) "one round is enough"))
  (given-replies "control" "It is hard." "It is easy.")
  (given-replies "big" "One." "Two.")
  (given-replies "cheap" (call "fs-read"))
  (run-turn "one")
  (run-turn "two")
  (check-equal '("control" "big" "control" "cheap" "big") (models-asked)))

(test "the worker takes steering, and its work joins the conversation"
  (given-replies "control" "Plan." "Yes.")
  (given-replies "cheap" (steering "use tabs" (call "fs-read")) "Done with tabs.")
  (run-turn "mend it")
  (check-contains (sent "cheap") "use tabs")
  (evaluate (add-message "did it work?") (model-turn))
  (check-contains (sent "control") "mend it" "Done with tabs."))

(test "under --until, the worker is told what failed"
  (given-options '(until . "make test"))
  (given-returns 'check-until '((passed . #f) (output . "1 failed")) '((passed . #t) (output . "")))
  (given-replies "control" "Plan." "Better plan.")
  (given-replies "cheap" "Done?" "Done.")
  (run-turn "mend it")
  (check-contains (sent "cheap") "mend it" "1 failed" "Better plan."))

(test "a redefined plan-gate need not give a plan"
  (given-code (define (plan-gate request) (log-note "No plan today.")))
  (given-replies "cheap" "Done.")
  (check-equal "Done." (run-turn "mend it")))
