;;; The default loop. Limits, approvals and the log are inside the primitives, so a loop of
;;; your own cannot forget them.

;;> Answer REQUEST, the user's message, which is already in the conversation. Redefine this
;;> to change the loop. The string that it returns is the turn's answer.
(define (agent-turn request)
  (run-rounds "control"))

;;> The model that `run-rounds` is asking: a parameter, "control" by default.
(define current-model (make-parameter "control"))
(define current-options (make-parameter '()))

;;> `(run-rounds model [options [watch]])` ask MODEL and run its calls until it answers, and
;;> return the answer. OPTIONS are `model-turn`'s. After each unfinished round, `(WATCH progress)`
;;> may return a reason to give up, which is raised as an error of kind `stuck`.
(define (run-rounds model . rest)
  (let ((options (optional-arg rest 0 '()))
        (watch (optional-arg rest 1 (lambda (progress) #f))))
    (parameterize ((current-model model) (current-options options))
      (let loop ((so-far no-progress))
        (let ((progress (if (take-steering) no-progress so-far)))
          (maybe-compact)
          (run-hook 'before-round)
          (let* ((reply (tidy-reply (ask-or-compact model options) progress))
                 (results (run-calls-of reply)))
            (run-hook 'after-round reply results)
            (if (final-answer? reply)
                (whole-answer progress reply)
                (let* ((progress (advance-progress progress reply results))
                       (reason (or (watch progress) (stuck? progress))))
                  (when reason (raise-error 'stuck reason))
                  (advise-model progress reply)
                  (loop progress)))))))))
