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

(define (formats? path)
  (let ((before (length (calls-run))))
    (result-of-editing path)
    (any (lambda (one) (and (string-contains (assoc-ref one 'args) "tidy") #t))
         (drop (calls-run) before))))

(test "a glob reads as that of fs-search does"
  (given-code (format-after-edit! "*.[ch]" "tidy {}") (format-after-edit! "docs" "tidy {}"))
  (check-equal '(#t #t #f #t) (map formats? '("a.c" "lib/a.h" "a.o" "docs/a.md"))))

(test "a glob with a slash is from the project's root, however the path is spelt"
  (given-code (format-after-edit! "src/*.c" "tidy {}"))
  (let ((root (evaluate (assoc-ref (project-info) 'root))))
    (check-equal '(#t #t #t #f)
                 (map formats? (list "./src/a.c" "lib/../src/a.c" (string-append root "/src/a.c")
                                     "src/../a.c")))))

(test "a bad glob is an error where it is written"
  (check-contains (check-error 'usage (evaluate (check-after-edit! "[z-a]" "lint"))) "malformed"))
