;; A context of 8192 keeps 3456 bytes word for word.
(given-model "control" '(num_ctx . 8192))

(define (bulk word bytes) (string-append word (make-string bytes #\x) "."))

(define (say . messages)
  (for-each (lambda (message) (given-replies "control" "Ok.") (run-turn message)) messages))

(define (compact)
  (given-replies "control" "The note.")
  (run-turn "/compact"))

(define (kept) (evaluate (string-join (context-messages) "\n")))

(test "the user's words come before the strategy's newer ones, time after time"
  (given-code
   (add-hook! 'after-round
     (lambda (reply results)
       (add-message (concat "Reminder " (length (session-requests)) (make-string 1500 #\r))))))
  (say (bulk "REQUEST" 1200) (bulk "CORRECTION" 600) "and this")
  (compact)
  (say "more" "and more")
  (compact)
  (check-contains (kept) (bulk "REQUEST" 1200) (bulk "CORRECTION" 600) "and this" "and more"))

(test "a task and its plan outlast many later turns"
  (given-answers #t)
  (given-replies "control" (bulk "PLAN" 900) "Ok.")
  (run-turn (string-append "/plan " (bulk "REQUEST" 900)))
  (for-each (lambda (round)
              (apply say (map (lambda (n) (bulk (number->string (+ round n)) 300)) (iota 8)))
              (compact))
            '(100 200))
  (check-contains (kept) (bulk "REQUEST" 900) (bulk "PLAN" 900) (bulk "206" 300) (bulk "207" 300))
  (check-lacks (kept) "107x"))

(test "a paste that is too long takes no room from what can be kept whole"
  (say (bulk "REQUEST" 2000) (bulk "PASTE" 5000) "use tabs")
  (compact)
  (check-contains (kept) (bulk "REQUEST" 2000) "PASTE" "left out" "use tabs"))

(test "a paste that was clipped gives way to later corrections"
  (say (bulk "PASTE" 5000))
  (compact)
  (say (bulk "CORRECTION" 1500) "go on")
  (compact)
  (check-contains (kept) "PASTE" "left out" (bulk "CORRECTION" 1500) "go on"))

(test "a long request is not crowded out by short older ones"
  (apply say (map (lambda (n) (bulk (number->string n) 200)) (iota 20)))
  (say (bulk "REQUEST" 5000))
  (compact)
  (check-contains (kept) "REQUEST"))

(test "a long message has all the room that no other needs"
  (check (<= 950
             (evaluate (string-bytes (car (verbatim-messages (list (make-string 5000 #\x)) 1000))))
             1000)))

(test "of a strategy's messages the first and the newest are kept, each once"
  (check-equal '("a" "d")
               (evaluate (map (lambda (message) (string-take message 1))
                              (verbatim-messages (map (lambda (char) (make-string 450 char))
                                                      (string->list "abcdd"))
                                                 1000)))))
