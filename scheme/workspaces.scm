;;; The project's changes, and private copies of it.

;;> Call THUNK with every tool working on WORKSPACE, from `new-workspace`, and return its value.
;;> Branches and helpers that THUNK starts work there too. Commands see the copy at the project's
;;> own path.
(define (with-workspace workspace thunk)
  (unless (and (exact-integer? workspace) (procedure? thunk))
    (raise-error 'usage "with-workspace takes what (new-workspace) returned, and a thunk"))
  (let ((outer #f))
    (dynamic-wind (lambda () (set! outer (enter-workspace workspace)))
                  thunk
                  (lambda () (enter-workspace outer)))))

;;> One text from which MODEL can judge finished work: `task-brief`, the agent's ANSWER, and the
;;> diff of this turn, cut to fit.
(define (work-brief request answer model)
  (let ((diff (guard (failure ((eq? (error-kind failure) 'checkpoint) (error-text failure)))
                (string-clip (changes) (share-in-bytes 1/3 model)))))
    (concat "The task:\n" (task-brief request) "\n\nThe agent's report:\n" answer
            (if (string-null? diff) "\n\nNo file changed." "\n\nThe diff:\n") diff)))
