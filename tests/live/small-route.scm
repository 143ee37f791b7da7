;;; The shipped `route`, with prompts and a tool list that a 360M model can follow.

(define system-prompt "You answer questions about files. Call fs-read to read a file.")

(define planner-prompt "Say in one short sentence which file must be read.")

(define (work-or-escalate model earlier)
  (run-rounds model '((tools "fs-read"))))

(define (agent-turn request)
  (route request))
