;;; A strategy that a 360M model can follow: a one-line prompt and one tool.

(define system-prompt "You answer questions about files. Call fs-read to read a file.")
(define (project-instructions) "") ; it would copy the root's long path into its calls

(define (agent-turn request)
  (run-rounds "control" '((tools "fs-read"))))
