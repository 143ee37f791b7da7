(given-strategy "reflexion.scm")

(test "a failure becomes a lesson, which is stored and used for the next try"
  (given-files '(".agents/lessons.md" . "- Use tabs.\n"))
  (given-replies "control" "First try." "Second try.")
  (given-replies "reflection" "Run the migrations first.")
  (given-results "shell-exec" (command-result 1 "no such table") (command-result 0 "ok"))
  (check-equal "Second try." (run-turn "fix it"))
  (check-contains (sent "reflection") "First try." "no such table")
  (check-contains (sent "control") "earlier failures:\n- Use tabs." "lesson: Run the migrations")
  (check-contains (assoc-ref (second (calls-run)) 'args)
                  "- Use tabs.\\n- Run the migrations first.\\n"))

(test "it stops after three tries, and says that the tests still fail"
  (given-replies "control" "1" "Lesson." "2" "Lesson." "3" "Lesson.")
  (apply given-results "shell-exec" (make-list 3 (command-result 1 "failed")))
  (check-equal "3" (run-turn "fix it"))
  (check-contains (notes) "still fail"))
