;;; --strategy plan: write a plan for every task, then carry it out.
;;; With --judge NAME, that model scores the plan first and can send it back.

(define (agent-turn request)
  (plan-gate request)
  (run-rounds "control"))
