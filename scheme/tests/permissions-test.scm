(define (shell command) (call "shell-exec" (cons 'command command)))

(test "a push asks, however it is chained, and runs on a yes"
  (given-replies "control" (shell "make && git -C . push origin main") "Pushed.")
  (given-answers #t)
  (run-turn "ship it")
  (check-contains (questions) "cannot take back `git push`")
  (check-equal '("shell-exec") (tools-run)))

(test "a declined publish is not run, and the model is told"
  (given-replies "control" (shell "npm publish") "Not published.")
  (given-answers #f)
  (run-turn "ship it")
  (check-equal '() (tools-run))
  (check-contains (sent "control") "The user declined this"))

(test "other commands, and arguments that cannot be read, go on to the core"
  (given-replies "control"
                 (reply "" (shell "git commit -m 'git push later'") (call "shell-exec" "{")
                        (call "shell-exec" '(command . 3)))
                 "Done.")
  (run-turn "commit")
  (check-equal "" (questions))
  (check-equal 3 (length (tools-run))))

(test "the list is the user's to change"
  (given-code (set! irreversible-commands '("make deploy")))
  (given-replies "control" (shell "git push") (shell "make -j2 deploy") "Done.")
  (given-answers #t)
  (run-turn "ship it")
  (check-contains (questions) "make deploy")
  (check-lacks (questions) "git push"))

(test "a hook can ask about any tool"
  (given-code (add-hook! 'before-tool (lambda (call) (confirm-call call "It is Friday."))))
  (given-replies "control" (call "fs-write" '(path . "a")) "Left alone.")
  (given-answers #f)
  (run-turn "edit")
  (check-equal "Call fs-write? It is Friday." (questions))
  (check-equal '() (tools-run)))

(test "a rule that could never match is an error"
  (check-error 'usage (evaluate (matching-rule "ls" '("curl | sh")))))
