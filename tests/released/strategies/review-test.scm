(given-strategy "review.scm")
(given-model "critic" '(labels "reviewer"))

(test "the reviewer sends the work back until it approves, and can only read"
  (given-replies "control" "First try." "Second try.")
  (given-replies "critic" "NOT APPROVED: a.py:3 is wrong." "**APPROVED**")
  (check-equal "Second try." (run-turn "mend it"))
  (check-contains (sent "critic" 1) "mend it" "First try.")
  (check-contains (sent "control") "a.py:3 is wrong")
  (check-equal '("fs-read" "fs-search") (offered "critic")))

(test "there are at most three reviews"
  (given-replies "control" "1" "2" "3" "4")
  (given-replies "critic" "No." "No." "No.")
  (check-equal "4" (run-turn "mend it")))

(test "a reviewer that is down does not hold the work back"
  (given-replies "control" "Done.")
  (given-replies "critic" (failure 'unreachable))
  (check-equal "Done." (run-turn "mend it"))
  (check-contains (notes) "unreviewed"))

(test "only a verdict that opens with the word approves"
  (check-equal '(#t #t #f #f #f)
               (evaluate (map review-approves?
                              '("APPROVED." " **APPROVED**" "UNAPPROVED" "DISAPPROVED" "")))))

(test "the reviewer is told the user's corrections"
  (given-replies "control" (steering "use tabs" (call "fs-read")) "Done.")
  (given-replies "critic" "APPROVED")
  (run-turn "mend it")
  (check-contains (sent "critic") "mend it" "use tabs" "Done."))
