(define (system-of n) (assoc-ref (request-to "control" n) 'system))

(test "the prompt is short, and the same in every request"
  (given-replies "control" (call "fs-read") "One." "Two.")
  (run-turn "one")
  (run-turn "two")
  (check (<= (string-bytes (system-of 1)) 800))
  (check-equal (system-of 1) (system-of 3)))

(test "the prompt ends with AGENTS.md"
  (given-instructions "Use tabs.")
  (given-replies "control" "Yes.")
  (run-turn "go")
  (check (string-suffix? "AGENTS.md:\nUse tabs." (system-of 1))))

(test "a string can replace the prompt"
  (given-code (define system-prompt "Be terse."))
  (given-replies "control" "Yes.")
  (run-turn "go")
  (check-equal "Be terse." (system-of 1)))

(test "a longer prompt keeps AGENTS.md"
  (given-instructions "Use tabs.")
  (given-code (define system-prompt (string-append system-prompt " Answer in French.")))
  (given-replies "control" "Oui.")
  (run-turn "go")
  (check-contains (system-of 1) "coding agent" "in French" "Use tabs."))

(test "a procedure can give the prompt, and nothing else can"
  (given-code (define (system-prompt) "Be terse."))
  (check-equal "Be terse." (evaluate (session-system-prompt)))
  (check-error 'usage (evaluate (set! system-prompt 5) (full-system-prompt))))

(test "a platform other than Linux is named"
  (given-code (define (project-info) '((platform . "darwin") (root . "/r") (folder . "/r"))))
  (check-contains (evaluate (session-system-prompt)) "Platform: darwin"))

(define (given-start . state)
  (given-returns 'project-info `((root . "/r") (folder . "/r/app") (platform . "linux")
                                 (instructions . #f) (start ,@state))))

(test "the prompt gives the root, the date and git's state, and a change comes once, as a message"
  (given-start '(date . "2030-01-01") '(branch . "main") '(changed . 2))
  (given-returns 'project-state '((date . "2030-01-01") (branch . "main"))
                 '((date . "2030-01-02") (branch . "fix"))
                 '((date . "2030-01-02") (branch . "fix")))
  (given-replies "control" "One." "Two." "Three.")
  (for-each run-turn '("one" "two" "three"))
  (check-contains (system-of 1) "/r/app, within /r." "2030-01-01, git branch main, 2 uncommitted")
  (check-equal (system-of 1) (system-of 3))
  (check-equal '("one" "One." "two\n\n[nodwyn] Now: 2030-01-02, git branch fix" "Two." "three")
               (assoc-ref (request-to "control") 'messages)))
