(given-strategy "permission-policy.scm")

(define (shell command) (call "shell-exec" (cons 'command command)))

(test "one turn has a command allowed, one asked about and one denied"
  (given-replies "control"
                 (shell "git status && ls | head") (shell "touch z") (shell "cd a; git push -f")
                 "Done.")
  (given-answers #t)
  (run-turn "go")
  (check-equal "Run this command? The policy does not list it." (questions))
  (check-equal '("shell-exec" "shell-exec") (tools-run))
  (check-contains (sent "control") "forbids git push -f"))

(test "an allowed command cannot carry another"
  (given-replies "control" (shell "ls $(rm -r src)") (shell "cat a > b") "Stopped.")
  (given-answers #f #f)
  (run-turn "go")
  (check-equal '() (tools-run)))

(test "only an edit in a careful folder asks"
  (given-replies "control"
                 (call "fs-write" '(path . "src/a.py")) (call "fs-edit" '(path . "migrations/1.sql"))
                 "Done.")
  (given-answers #f)
  (run-turn "go")
  (check-equal '("fs-write") (tools-run)))
