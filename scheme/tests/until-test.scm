(given-options '(until . "make test"))

(define (failing output) `((passed . #f) (output . ,output)))
(define passing '((passed . #t) (output . "")))
(define (given-checks . checks) (apply given-returns 'check-until (concatenate checks)))
(define (times count item) (make-list count item))
(define (numerals count) (map number->string (iota count)))
(define (shell command) (call "shell-exec" `(command . ,command)))

;; One try for each of CALLS, in which the model makes that call and then answers.
(define (given-tries calls)
  (apply given-replies "control" (append-map (lambda (one) (list one "Done?")) calls)))

(test "the model is asked no more once it does nothing and the failure stays the same"
  (given-checks (times 8 (failing "1 failed")))
  (apply given-replies "control" (times 4 "Done?"))
  (check-contains (check-error 'stuck (run-turn "fix it")) "`make test`" "3 tries" "until-patience"))

(test "times, addresses and temporary names do not make a failure new"
  (given-code (define until-patience 0))
  (given-checks (map (lambda (n)
                       (failing (string-replace "12:00:0N <A at 0x7fNa> /tmp/xN/a 1 failed in 0.Ns (N ms)"
                                                "N" n)))
                     (numerals 4)))
  (apply given-replies "control" (times 4 "Done?"))
  (check-error 'stuck (run-turn "fix it")))

(test "reading, and running a command again, are not progress"
  (given-code (define until-patience 0))
  (given-checks (times 4 (failing "1 failed")))
  (given-tries (list (shell "ls") (call "fs-read" '(path . "a")) (shell "ls") (shell "ls")))
  (check-error 'stuck (run-turn "fix it")))

(test "it goes on while the model edits, or runs new commands"
  (given-checks (times 9 (failing "")) (list passing))
  (given-tries (append (map (lambda (n) (shell (string-append "restart " n))) (numerals 5))
                       (map (lambda (n) (call "fs-write" `(path . ,n))) (numerals 5))))
  (check-equal "Done?" (run-turn "fix it")))

(test "it goes on while the failure changes"
  (given-checks (map (lambda (n) (failing (string-append n " of 9 ready"))) (numerals 9))
                (list passing))
  (apply given-replies "control" (times 10 "Done?"))
  (check-equal "Done?" (run-turn "fix it")))

(test "a command that waits on something outside is polled, with no model"
  (given-checks (times 7 (failing "pending")) (list passing))
  (apply given-replies "control" (times 4 "Deployed."))
  (check-equal "Deployed." (run-turn "deploy")))

(test "the model hears of a failure that changes during the wait"
  (given-checks (times 6 (failing "pending")) (list (failing "crashed") passing))
  (apply given-replies "control" (append (times 4 "Deployed.") '("Mended.")))
  (check-equal "Mended." (run-turn "deploy"))
  (check-contains (sent "control") "crashed"))

(test "a strategy can say that nothing is a stall"
  (given-code (define until-stall-limit #f))
  (given-checks (times 25 (failing "")) (list passing))
  (apply given-replies "control" (times 26 "Done?"))
  (check-equal "Done?" (run-turn "fix it")))
