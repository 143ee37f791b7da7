;;; Narrowings that undo themselves, as Emacs's `save-restriction` does, and what to hand them.

;;> `(with-folded-context (system agent) body ...)` run BODY in a new context under the prompt
;;> SYSTEM (#f for the session's), named AGENT in the log. However BODY ends, even by a stop or
;;> a crash, the context folds away and no later request shows what happened in it.
(define-syntax with-folded-context
  (syntax-rules ()
    ((_ (system agent) body ...)
     (let ((handle (narrow-context system agent '((folds . #t)))))
       (call-then (lambda () body ...)
                  (lambda () (fold-context handle)))))))

;;> `(with-narrowed-context (system agent) body ...)` run BODY in a new context, then widen:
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

;;> The files that were attached with REQUEST, as a list of messages for a narrowed context.
;;> An image cannot be handed on, so its message says that it is missing.
(define (task-attachments request)
  (let-values (((before after) (messages-around request)))
    (map (lambda (message)
           (if (and (attached-image? message) (string-suffix? "]" message))
               (concat message " It cannot be shown to you. If you need it, say so.")
               message))
         (reverse (take-while attachment? (reverse before))))))

;;> One text with all that a helper needs to know of the task: the attached files, REQUEST, and
;;> what has been added to it since, such as a plan or the user's corrections.
(define (task-brief request)
  (let-values (((before after) (messages-around request)))
    (string-join (append (task-attachments request) (list request) after) "\n\n")))

;; Two values: the messages before REQUEST, and those after it. --until adds to a request, and
;; /plan has one that is not in the context yet.
(define (messages-around request)
  (define (the-request? message)
    (or (string=? message request) (string-prefix? (concat message "\n\n") request)))
  (let ((messages (remove nudge? (context-messages))))
    (let-values (((after earlier) (break the-request? (reverse messages))))
      (if (null? earlier)
          (values messages '())
          (values (reverse (cdr earlier)) (reverse after))))))

;; The window introduces each attachment in these words.
(define (attached-image? message) (string-prefix? "[Attached image: " message))
(define (attachment? message)
  (or (string-prefix? "[Attached file: " message) (attached-image? message)))
