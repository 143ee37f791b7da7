(given-strategy "review")
(given-model "critic" '(labels "reviewer"))

(test "the reviewer sends the work back until it approves, and can only read"
  (given-replies "control" "First try." "Second try.")
  (given-replies "critic" "NOT APPROVED: a.py:3 is wrong." "**APPROVED**")
  (check-equal "Second try." (run-turn "fix it"))
  (check-contains (sent "critic" 1) "fix it" "First try.")
  (check-contains (sent "control") "a.py:3 is wrong")
  (check-equal '("fs-read" "fs-search") (offered "critic")))

(test "there are at most three reviews"
  (given-replies "control" "1" "2" "3" "4")
  (given-replies "critic" "No." "No." "No.")
  (check-equal "4" (run-turn "fix it")))

(test "a reviewer that is down does not hold the work back"
  (given-replies "control" "Done.")
  (given-replies "critic" (failure 'unreachable))
  (check-equal "Done." (run-turn "fix it"))
  (check-contains (notes) "unreviewed"))

(test "only a verdict that opens with the word approves"
  (check-equal '(#t #t #f #f #f)
               (evaluate (map review-approves?
                              '("APPROVED." " **APPROVED**" "UNAPPROVED" "DISAPPROVED" "")))))

(test "the reviewer is told the user's corrections"
  (given-replies "control" (steering "use tabs" (call "fs-read")) "Done.")
  (given-replies "critic" "APPROVED")
  (run-turn "fix it")
  (check-contains (sent "critic") "fix it" "use tabs" "Done."))

(test "the reviewer is handed the diff"
  (given-returns 'changes "+fixed line")
  (given-replies "control" "Done.")
  (given-replies "critic" "APPROVED")
  (run-turn "fix it")
  (check-contains (sent "critic") "The diff:\n+fixed line"))

(test "a plan is made and the work reviewed, when plan is loaded after it"
  (given-strategy "plan")
  (given-replies "control" "The plan." "First try." "Second try.")
  (given-replies "critic" "No." "APPROVED")
  (check-equal "Second try." (run-turn "fix it"))
  (check-equal '("control" "control" "critic" "control" "critic") (models-asked))
  (check-contains (sent "critic") "The plan."))

(test "it reviews the work of a strategy that replaces the loop, and afresh in each turn"
  (given-code (define (agent-turn request) request))
  (given-replies "critic" "No." "No." "No." "Use tabs." "APPROVED")
  (run-turn "one")
  (check-contains (run-turn "two") "two" "Use tabs."))
