;;; The shipped `route`, with prompts and a tool list that a 360M model can follow.

(define system-prompt "You answer questions about files. Call fs-read to read a file.")
(define (project-instructions) "") ; it would copy the root's long path into its calls

(define planner-prompt "Say in one short sentence which file must be read.")

(define shipped-run-rounds run-rounds)

(define (run-rounds model . rest)
  (if (assoc-ref (context-info) 'helper) ; the planner, which has no tools
      (apply shipped-run-rounds model rest)
      (shipped-run-rounds model '((tools "fs-read")))))

(define (agent-turn request)
  (route request))
