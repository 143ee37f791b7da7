;; Small forms from the SRFIs that Scheme programmers reach for.

;;> `(receive formals expression body ...)` bind the values of EXPRESSION, as in SRFI 8.
(define-syntax receive
  (syntax-rules ()
    ((_ formals expression body ...)
     (call-with-values (lambda () expression) (lambda formals body ...)))))

;;> `(and-let* (clause ...) body ...)` like `let*`, but #f as soon as a value is, as in SRFI 2.
;;> A clause is `(name expression)`, `(expression)` or a name.
(define-syntax and-let*
  (syntax-rules ()
    ((_ ()) #t)
    ((_ () body ...) (let () body ...))
    ((_ ((name expression))) expression)
    ((_ ((expression))) expression)
    ((_ (name)) name)
    ((_ ((name expression) clause ...) body ...)
     (let ((name expression)) (and name (and-let* (clause ...) body ...))))
    ((_ ((expression) clause ...) body ...) (and expression (and-let* (clause ...) body ...)))
    ((_ (name clause ...) body ...) (and name (and-let* (clause ...) body ...)))))

;;> `(cut procedure argument ...)` a procedure with a parameter for each `<>`, and the rest of its
;;> arguments for a last `<...>`, as in SRFI 26: `(cut assoc-ref <> 'name)`.
(define-syntax cut
  (syntax-rules ()
    ((_ part ...) (cut-slots () () part ...))))

(define-syntax cut-slots
  (syntax-rules (<> <...>)
    ((_ (slot ...) (part ...)) (lambda (slot ...) (part ...)))
    ((_ (slot ...) (part ...) <...>) (lambda (slot ... . rest) (apply part ... rest)))
    ((_ (slot ...) (part ...) <> more ...) (cut-slots (slot ... new) (part ... new) more ...))
    ((_ slots (part ...) next more ...) (cut-slots slots (part ... next) more ...))))
