(given-code (check-after-edit! "*.{py,pyi}" "lint {}"))

(define (result-of-editing path)
  (given-replies "control" (call "fs-edit" `(path . ,path)) "Done.")
  (run-turn "go")
  (last (assoc-ref (request-to "control") 'messages)))

(test "only new complaints join the result, though the old ones have moved"
  (given-results "shell-exec" (command-result 1 "a.py:3: unused os\nFound 1.")
                 (command-result 1 "a.py:5: unused os\na.py:7: unused os\na.py:9: bad x\nFound 3."))
  (check-equal "ok\n\nNew from `lint 'a.py'`:\na.py:7: unused os\na.py:9: bad x"
               (result-of-editing "a.py")))

(test "a clean edit, a failed one and another kind of file gain nothing"
  (check-equal "ok" (result-of-editing "a.py"))
  (check-equal "ok" (result-of-editing "a.py.txt"))
  (given-results "fs-edit" (tool-error "not found"))
  (check-equal "not found" (result-of-editing "a.py"))
  (check-equal 3 (count (lambda (tool) (equal? tool "shell-exec")) (tools-run))))

(test "the file's name stays one word, and is no option"
  (result-of-editing "-it's; x.py")
  (check-equal "lint './-it'\\''s; x.py'"
               (assoc-ref (json-parse (assoc-ref (car (calls-run)) 'args)) 'command)))

(test "a checker that cannot run is the user's to hear of, not the model's"
  (given-results "shell-exec" (command-result 127 "not found") (command-result 127 "not found"))
  (check-equal "ok" (result-of-editing "a.py"))
  (check-contains (notes) "could not run"))

(test "a formatter runs only after the edit, and before the check"
  (given-code (format-after-edit! "src/**" "tidy {}"))
  (result-of-editing "src/a/b.py")
  (check-contains (string-join (map (lambda (one) (assoc-ref one 'args)) (calls-run)))
                  "lint" "\"path\"" "tidy" "lint"))
