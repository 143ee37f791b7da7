(given-strategy "check-edits.scm")

(define (result-of-editing path)
  (given-replies "control" (call "fs-edit" `(path . ,path)) "Done.")
  (run-turn "go")
  (last (assoc-ref (request-to "control") 'messages)))

(test "the first check that fails is joined to the edit's result"
  (given-results "fs-edit" "Edited.")
  (given-results "shell-exec" (command-result 0 "") (command-result 1 "1 failed"))
  (check-contains (result-of-editing "a.py") "Edited." "pytest" "1 failed"))

(test "only the edited file is linted, and its name stays one word"
  (given-results "shell-exec" (command-result 1 "F401"))
  (check-contains (result-of-editing "it's; rm x.py") "-- 'it'\\''s; rm x.py'" "F401"))

(test "a failed edit, or another kind of file, is not checked"
  (given-results "fs-edit" (tool-error "not found"))
  (check-equal "not found" (result-of-editing "a.py"))
  (result-of-editing "notes.txt")
  (check-equal '("fs-edit" "fs-edit") (tools-run)))

(test "it checks the edits of the architect's editor"
  (given-strategy "architect")
  (given-replies "editor" (call "fs-edit" '(path . "a.py")) "Done.")
  (given-replies "control" "CHANGES: one.")
  (given-results "shell-exec" (command-result 1 "F401"))
  (run-turn "go")
  (check-contains (sent "editor") "F401"))
