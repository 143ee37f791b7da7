;;; Narrowings that undo themselves, as Emacs's `save-restriction` does.

;;> `(with-folded-context (system agent) body ...)` runs BODY in a new context under the prompt
;;> SYSTEM (#f for the session's), named AGENT in the log. However BODY ends, even by a stop or
;;> a crash, the context folds away and no later request shows what happened in it.
(define-syntax with-folded-context
  (syntax-rules ()
    ((_ (system agent) body ...)
     (let ((handle (narrow-context system agent '((folds . #t)))))
       (call-then (lambda () body ...)
                  (lambda () (fold-context handle)))))))

;;> `(with-narrowed-context (system agent) body ...)` runs BODY in a new context, then widens:
;;> later requests show the whole conversation, with what happened here. `widen` ends all of
;;> the turn's narrowings, so use this form outermost, and never in a helper.
(define-syntax with-narrowed-context
  (syntax-rules ()
    ((_ (system agent) body ...)
     (begin
       (narrow-context system agent)
       (call-then (lambda () body ...)
                  (lambda ()
                    (skip-tools (waiting-calls) "the work ended before this call ran")
                    (widen)))))))

;; A continuation can re-enter THUNK and leave it again. FINALLY runs only the first time.
(define (call-then thunk finally)
  (let ((left? #f))
    (dynamic-wind (lambda () #f)
                  thunk
                  (lambda ()
                    (unless left?
                      (set! left? #t)
                      (finally))))))
