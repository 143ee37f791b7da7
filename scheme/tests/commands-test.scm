(given-code (define-command "echo" "say it back" (lambda (argument) (concat "<" argument ">"))))

(define (failing output) `((passed . #f) (output . ,output)))
(define passing '((passed . #t) (output . "")))

(test "a command gets the rest of the message, and no model sees it"
  (check-equal "<a\n b>" (run-turn "/echo \n a\n b \n"))
  (check-equal "<>" (run-turn "/echo"))
  (given-replies "control" "Hello.")
  (run-turn "hi")
  (check-equal '("hi") (assoc-ref (request-to "control") 'messages)))

(test "a path is an ordinary message"
  (for-each (lambda (message)
              (given-replies "control" "I see.")
              (check-equal "I see." (run-turn message)))
            (list "/etc/hosts is wrong" "/tmp is full" "/echo/x" "/" "// why?" "/ echo" "/a.txt"
                  (string-append "/" (make-string 200 #\a)))))

(test "a lone unknown command is an error that points to /help"
  (check-contains (check-error 'usage (run-turn "/compat")) "/compat" "/help"))

(test "/help lists the commands in order"
  (check-contains (run-turn "/help") "/compact" "/echo  say it back" "/help" "/optimize" "/plan"))

(test "a command can be defined again"
  (given-code (define-command "echo" "shout" (lambda (argument) (string-upcase argument))))
  (check-equal "HI" (run-turn "/echo hi"))
  (check-lacks (run-turn "/help") "say it back"))

(test "a command can give the agent a task"
  (given-code (define-command "fix" "fix a file" (lambda (file) (give-task (concat "Fix " file)))))
  (given-replies "control" "Fixed.")
  (check-equal "Fixed." (run-turn "/fix a.py"))
  (check-equal '("Fix a.py") (assoc-ref (request-to "control") 'messages)))

(test "a command's name may be a symbol or have its slash, and its description may be left out"
  (given-code (define-command 'one "first" values) (define-command "/two" values))
  (check-equal '("1" "2") (list (run-turn "/one 1") (run-turn "/two 2"))))

(test "a command that could never be typed or run is refused"
  (check-error 'usage (evaluate (define-command "two words" "doc" list)))
  (check-error 'usage (evaluate (define-command "x" "doc"))))

(test "--until goes on, with the command's output, until it passes"
  (given-options '(until . "make test"))
  (given-returns 'check-until (failing "2 failed") (failing "1 failed") passing)
  (given-replies "control" "Done?" "Now?" "Done.")
  (check-equal "Done." (run-turn "fix it"))
  (check-contains (sent "control") "fix it" "`make test`" "2 failed" "1 failed"))

(test "a loop of the user's own keeps commands and --until"
  (given-code (define (agent-turn request) (reply-text (model-turn))))
  (given-options '(until . "make test"))
  (given-returns 'check-until (failing "1 failed") passing)
  (given-replies "control" "First." "Second.")
  (check-equal "<hi>" (run-turn "/echo hi"))
  (check-equal "Second." (run-turn "fix it")))

(test "a turn that returns no answer by mistake says so"
  (given-code (define (agent-turn request)
                (with-folded-context (#f #f)
                  (add-message request)
                  (assoc-ref (model-turn) 'text (and (equal? request "blank") "")))))
  (given-replies "control" "One." "Two.")
  (check-contains (check-error 'usage (run-turn "false")) "returned #f" "reply-text")
  (run-turn "blank")
  (check-contains (notes) "empty answer"))

(test "a loop that returns nothing answers with its last reply, which the hooks are given"
  (given-code (define (agent-turn request) (model-turn) #f)
              (add-hook! 'after-turn (lambda (request answer) (log-note answer))))
  (given-replies "control" "Done.")
  (check-equal "Done." (run-turn "go"))
  (check-equal "Done." (notes)))
