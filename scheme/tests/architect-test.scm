(given-strategy "architect")
(given-model "cheap" '(labels "editor"))

(test "the architect can only read, and the editor is told the task and the design"
  (given-replies "control" (call "fs-read") "**CHANGES**: rename foo in a.py.")
  (given-results "fs-read" "WHAT THE ARCHITECT READ")
  (given-replies "cheap" (call "fs-edit") "Renamed.")
  (check-equal "Renamed." (run-turn "fix it"))
  (check-equal '("fs-read" "fs-search") (offered "control"))
  (check-contains (sent "cheap") "fix it" "rename foo")
  (check-lacks (sent "cheap") "ARCHITECT READ"))

(test "a question needs no editor"
  (given-replies "control" "It parses.")
  (check-equal "It parses." (run-turn "what does it do?")))

(test "SEARCH/REPLACE blocks become edits, which pass the user's hooks"
  (given-code (add-hook! 'before-tool
                (lambda (call)
                  (log-note (json-emit (call-args call)))
                  (when (equal? (assoc-ref (call-args call) 'path) "b.lock") (refuse "no")))))
  (given-replies "control" "CHANGES: two.")
  (given-replies "cheap"
    (string-append "a.py\n```python\n<<<<<<< SEARCH\nx\ny\n=======\nz\n>>>>>>> REPLACE\n```\n"
                   "b.lock\n<<<<<<< SEARCH\nv\n=======\n>>>>>>> REPLACE")
    "Done.")
  (run-turn "fix it")
  (check-contains (notes) "\"a.py\",\"old\":\"x\\ny\",\"new\":\"z\"" "\"old\":\"v\",\"new\":\"\"")
  (check-equal '("fs-edit") (tools-run)))
