;;; --strategy bash-only: the design of mini-swe-agent. The model is offered no tools. It writes one
;;; bash block in each reply, and gets the output as a message. Any model can do that.

(define system-prompt
  "You are a coding agent in the user's project. Look before you edit, and test your work.")

(define (calls-in-text? model) #t)

(define bash-instructions
  (string-append
   "You act by ending a reply with one block like this, which is run in the project's root:\n"
   "```bash\nls\n```\n"
   "Each command gets a new shell. Wait for its output; never invent it. "
   "When you are done, give your answer with no bash block in it."))

;; A helper that may not run commands, such as a reviewer, is told of its own tools instead.
(define-around (describe-tools inner names)
  (if (member "shell-exec" names) bash-instructions (inner names)))

;; The block becomes a call, so it passes the hooks, the approvals and the sandbox like any other.
(define-around (written-calls inner text)
  (match (and (member "shell-exec" (current-tools))
              (regexp-search "(?ms)^```(?:bash|sh|shell)[ \r]*\n(.*?)\r?\n```[ \r]*$(.*)" text))
    ((_ command after)
     `((calls ("shell-exec" ,(json-emit `((command . ,command))))) (after . ,after)))
    (#f (inner text))))
