(given-strategy "todo")

(define (todo . items)
  (call "todo"
        `(items . ,(list->vector (map (lambda (item) (map cons '(text status) item)) items)))))

(test "the user sees the list, and a wrong status is sent back"
  (given-replies "control" (todo '("read" "done") '("fix" "doing")) (todo '("fix" "over")) "Done.")
  (run-turn "go")
  (check-equal "To do:\n[x] read\n[>] fix" (notes))
  (check-contains (sent "control") "Saved." "`items.0.status`"))

(test "the newest list outlasts a resume and a compaction"
  (given-replies "control" (todo '("old" "pending")) (todo '("new" "pending")) "Done." "Note."
                 "Ok.")
  (run-turn "go")
  (resume)
  (run-turn "/compact")
  (run-turn "go on")
  (check-contains (sent "control") "Note." "[ ] new")
  (check-lacks (sent "control") "[ ] old")
  (check-equal "[ ] new" (run-turn "/todo")))

(test "a helper that compacts is not given the conversation's list"
  (given-replies "control" (todo '("PRIVATE" "pending")) "Done." (failure 'overflow) "Note." "Ok.")
  (run-turn "go")
  (evaluate (sub-agent "S" "T" '()))
  (check-lacks (sent "control") "PRIVATE"))
