(define (session id title . hosts) `((id . ,id) (title . ,title) (hosts ,@hosts)))
(define here (session "s1" "fix the parser" "control.invalid:443"))
(define elsewhere (session "s2" "SECRET title" "localhost:11434"))

(define (read-session id . more) (apply call "read-session" `(id . ,id) more))
(define (propose source) (call "propose-strategy" `(source . ,source)))

(test "the optimizer reads a log, fixes its proposal and reports"
  (given-returns 'session-list (list here))
  (given-returns 'session-events
    '(((seq . 4) (kind . "llm.resp")
       (calls ((name . "shell-exec") (args . "{\"command\":\"pytest\"}"))))
      ((seq . 5) (kind . "tool.result") (status . "error") (text . "pytest: not found"))))
  (given-returns 'propose-strategy
    '((problems "init.scm:1: base-promt is not defined") (written . #f))
    '((problems) (written . #t) (rerun . "s1: differs")))
  (given-replies "optimizer" (read-session "s1") (propose "bad") (propose "good") "Use make test.")
  (check-equal "Use make test." (run-turn "/optimize failing commands"))
  (check-contains (sent "optimizer") "s1: fix the parser" "failing commands" "shell-exec"
                  "error pytest: not found" "base-promt" "nodwyn trust" "s1: differs")
  (check-equal '("fs-read" "look-up" "propose-strategy" "read-session") (offered "optimizer")))

(test "without consent, nothing of a log goes to a host that it never used"
  (given-returns 'session-list (list here elsewhere))
  (given-answers #f)
  (given-replies "optimizer" (read-session "s2") "Nothing.")
  (run-turn "/optimize")
  (check-contains (questions) "control.invalid:443" "SECRET title")
  (check-contains (sent "optimizer") "s2 is not one of the sessions")
  (check-lacks (sent "optimizer") "SECRET"))

(test "with consent it may"
  (given-returns 'session-list (list elsewhere))
  (given-answers #t)
  (given-replies "optimizer" "Nothing.")
  (run-turn "/optimize")
  (check-contains (sent "optimizer") "SECRET title"))

(test "a long log is read in pages that leave nothing out"
  (define log
    (map (lambda (seq) `((seq . ,seq) (kind . "note") (text . ,(make-string 200 #\x))))
         (iota 30 1)))
  (given-returns 'session-list (list here))
  (given-returns 'session-events log log)
  (given-replies "optimizer" (read-session "s1") (read-session "s1" '(after . 20)) "Nothing.")
  (run-turn "/optimize")
  (check-contains (sent "optimizer") "20 note" "(more follows)" "21 note" "30 note" "(the end)"))

(test "the optimizer can look a name up"
  (given-returns 'session-list (list here))
  (given-replies "optimizer" (call "look-up" '(name . "add-hook!")) "Nothing.")
  (run-turn "/optimize")
  (check-contains (sent "optimizer") "before-round"))

(test "with no sessions, no model is asked"
  (given-returns 'session-list '())
  (check-contains (run-turn "/optimize") "no session"))

(test "the conversation is not offered the optimizer's tools"
  (given-replies "control" "Hi.")
  (run-turn "hi")
  (check-equal '("fs-edit" "fs-read" "fs-search" "fs-write" "shell-exec") (offered "control")))

(test "the user's task file goes with the proposal, and the optimizer is told the scores"
  (given-code (define (propose-strategy source tasks)
                `((problems) (written . #t) (rerun . "") (scores . ,(concat "3/4 on " tasks)))))
  (given-returns 'session-list (list here))
  (given-replies "optimizer" (propose "good") "Done.")
  (run-turn "/optimize --tasks my/tasks.toml slow starts")
  (check-contains (sent "optimizer") "focus: slow starts" "3/4 on my/tasks.toml")
  (check-contains (check-error 'usage (run-turn "/optimize --tasks")) "FILE"))
