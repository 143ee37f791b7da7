;;; --strategy plan: write a plan for every task, then carry it out.
;;; With --judge NAME, that model scores the plan first and can send it back.

(add-hook! 'before-turn (lambda (request) (plan-gate request)))
