;;; Narrowings that undo themselves, as Emacs's `save-restriction` does.

;;> `(with-folded-context (system agent [options]) body ...)` run BODY in a new context under the
;;> prompt SYSTEM (#f for the session's), named AGENT in the log. OPTIONS are `narrow-context`'s.
;;> However BODY ends, even by a stop or a crash, the context folds away and no later request shows
;;> what happened in it.
(define-syntax with-folded-context
  (syntax-rules ()
    ((_ (system agent) body ...)
     (with-folded-context (system agent '()) body ...))
    ((_ (system agent options) body ...)
     (call-in-context system agent (cons '(folds . #t) options) (lambda () body ...)
                      fold-context))))

;;> `(with-narrowed-context (system agent) body ...)` run BODY in a new context, then widen:
;;> later requests show the enclosing context, with what happened here.
(define-syntax with-narrowed-context
  (syntax-rules ()
    ((_ (system agent) body ...)
     (call-in-context system agent '() (lambda () body ...) answer-and-widen))))

(define (answer-and-widen handle)
  (skip-tools (waiting-calls) "the work ended before this call ran")
  (widen handle))

;; The id of the call that a tool's handler is answering, until the handler opens a context.
(define call-being-answered (make-parameter #f))

(define (call-in-context system agent options thunk leave)
  (let* ((call (call-being-answered))
         (handle (narrow-context system agent (if call (alist-cons 'call call options) options))))
    (parameterize ((call-being-answered #f))
      (call-then thunk (lambda () (leave handle))))))

(define (current-context) (assoc-ref (context-info) 'handle))
