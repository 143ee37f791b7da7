(given-strategy "mask.scm")
(given-code (set! results-kept 2) (set! mask-batch 2))

(define (read-file n)
  (given-results "fs-read" (string-append "FILE" (number->string n) (make-string 300 #\x)))
  (call "fs-read" `(path . ,n)))

(test "old results go two at a time, and a failure stays"
  (given-results "fs-search" (tool-error (string-append "FAILED" (make-string 300 #\x))))
  (apply given-replies "control" `(,(call "fs-search") ,@(map read-file (iota 5)) "Done."))
  (run-turn "go")
  (check-contains (sent "control" 5) "FILE0" "FILE1" "FILE2")
  (check-contains (sent "control") "FAILED" "old result" "old result" "FILE2" "FILE3" "FILE4")
  (check-lacks (sent "control") "FILE0" "FILE1"))

(test "no result goes before the model has seen it"
  (given-replies "control" (apply reply "" (map read-file (iota 6))) "Done.")
  (run-turn "go")
  (check-lacks (sent "control") "old result"))
