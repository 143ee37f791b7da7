;; A context of 8192 has a high water of 4608 tokens.
(given-model "control" '(num_ctx . 8192))

(define (reads from count)
  (for-each (lambda (n)
              (given-results "fs-read"
                             (string-append "FILE" (number->string n) "." (make-string 1600 #\x))))
            (iota count from))
  (apply reply "" (map (lambda (n) (call "fs-read" `(path . ,n))) (iota count from))))

(test "of too many results the model sees those that fit, and is told to ask for the rest"
  (given-replies "control" (reads 1 14) "Done.")
  (check-equal "Done." (run-turn "read them"))
  (check-contains (sent "control") "FILE1." "FILE2." "FILE3." "FILE4." "FILE5." "ask again")
  (check-lacks (sent "control") "FILE14." "handover")
  (check (< (assoc-ref (last (events "llm.req")) 'tokens) 4608)))

(test "when it asks for the rest, the context is compacted to make room"
  (given-replies "control" (reads 1 14) (reads 20 5) "Note." (reads 20 5) "Done.")
  (check-equal "Done." (run-turn "read them"))
  (check-contains (sent "control" 3) "FILE1." "FILE20." "handover")
  (check-contains (sent "control") "Note." "FILE20." "FILE24."))

(test "results that all fit are seen before a low threshold compacts them"
  (given-code (define compact-threshold 1/3))
  (given-replies "control" (reads 1 4) (reads 9 1) "Note." "Done.")
  (run-turn "read them")
  (check-contains (sent "control" 2) "FILE4.")
  (check-lacks (sent "control" 2) "handover" "ask again"))

(test "a short result, such as an edit's, is never left out"
  (given-results "fs-edit" "Edited a.")
  (given-replies "control" (reply "" (reads 1 14) (call "fs-edit")) "Done.")
  (run-turn "go")
  (check-contains (sent "control") "ask again" "Edited a."))

(test "filters stack, and cover agent tools, before any model or hook sees a result"
  (given-code
   (define-agent-tool "mine" "Mine" '() (lambda (call args) "cat and dog"))
   (define (hide! word)
     (define-around (filter-result inner call result)
       (string-replace (inner call result) word "#")))
   (for-each hide! '("cat" "dog"))
   (add-hook! 'after-tool (lambda (call result) (log-note (assoc-ref result 'text)))))
  (given-results "fs-read" "dog or cat")
  (given-replies "control" (reply "" (call "fs-read") (call "mine")) "Done.")
  (run-turn "go")
  (check-equal '("# or #" "# and #") (take-right (assoc-ref (request-to "control") 'messages) 2))
  (check-equal "# or #\n# and #" (notes)))

(test "a filter that breaks withholds the result"
  (given-code (define (filter-result call result) #f))
  (given-results "fs-read" "PRIVATE")
  (given-replies "control" (call "fs-read") "Done.")
  (run-turn "go")
  (check-contains (sent "control") "withheld" "must return a string")
  (check-lacks (sent "control") "PRIVATE"))
