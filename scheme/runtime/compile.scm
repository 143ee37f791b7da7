;; How a strategy's source becomes code whose errors know their lines.

;; A tail call drops the caller's frame, so an error inside it would not show the caller's line.
;; The frame is kept where that cannot make a loop grow: around a call of a built-in or shipped
;; procedure, other than those such as apply that themselves make a tail call of their argument.
(define (keep-frame? call)
  (let ((cell (global-cell (car call))))
    (cond ((not cell) #f)
          ((eq? (cdr cell) error))
          ((not (standard-cell? cell)) (standard-memq (car cell) shipped-names))
          ((eq? (car cell) 'apply) (and (pair? (cdr call)) (keep-frame? (cdr call))))
          (else (not (standard-memq (car cell) '(call/cc call-with-current-continuation
                                                 call-with-values force)))))))

;; A true tail call checks its operator through this first, while its frame still gives the line.
(define (callee operator count)
  (cond ((and (closure? operator) (eq? count (procedure-arity operator))) operator)
        ((not (procedure? operator)) (error "non procedure application" operator))
        ((procedure-takes? operator count) operator)
        (else (error (if (< count (procedure-arity operator)) "not enough args" "too many args")
                     operator count))))

(define (tail-call call)
  (let ((operator (car call)) (place (%source call)))
    (cond ((keep-frame? call) (list car (list cons call #f)))
          ((or (lambda? operator) (opcode? operator)) call)
          (else (set-car! call (call-at place (make-lit callee) operator (length (cdr call))))
                call))))

;; The name in traces of a lambda that has none, such as a let's, inside the procedure named OUTER.
(define (name-within outer)
  (let ((prefix "a lambda in "))
    (if (or (not outer) (string-prefix? prefix (symbol->string outer)))
        outer
        (string->symbol (string-append prefix (symbol->string outer))))))

;; Chibi compiles + and its like anew each time that one is called as a value, as by fold.
(define-syntax as-procedure
  (syntax-rules ()
    ((_ operator)
     (cons operator
           (lambda numbers
             (cond ((null? numbers) (apply1 operator numbers))
                   ((null? (cdr numbers)) (operator (car numbers)))
                   (else (fold (lambda (number total) (operator total number))
                               (car numbers)
                               (cdr numbers)))))))))

(define arithmetic (list (as-procedure +) (as-procedure -) (as-procedure *) (as-procedure /)))

(define (faster-value tree)
  (let* ((cell (global-cell tree))
         (entry (and cell (%bound? cell) (standard-assq (cdr cell) arithmetic))))
    (if (and entry (standard-cell? cell)) (make-lit (cdr entry)) tree)))

;; Give each call and global name in TREE its line, for traces, and return the tree.
;; (OBSERVE node place) sees each call, global name, lambda and assignment.
(define (annotate tree place observe)
  (let walk ((tree tree) (place place) (name #f) (tail? #f))
    (define (nearest) (or (%source tree) place))
    (cond
     ((pair? tree)
      (let ((place (nearest)) (operator (car tree)))
        (pair-source-set! tree place)
        (do ((rest tree (cdr rest))) ((null? rest))
          (set-car! rest (faster-value (walk (car rest) place name #f))))
        (when (ref? operator) (slot-set! Ref operator 2 place))
        (observe tree place)
        (operands-in-order tree (name-within name) (if tail? tail-call values))))
     ((global-cell tree)
      (slot-set! Ref tree 2 place)
      (observe tree place)
      tree)
     ((lambda? tree)
      (unless (symbol? (lambda-name tree)) (lambda-name-set! tree (name-within name)))
      (definitions-in-order! tree)
      (let ((place (nearest)))
        (lambda-source-set! tree place)
        (observe tree place)
        (lambda-body-set! tree (walk (lambda-body tree) place (lambda-name tree) #t)))
      tree)
     ((cnd? tree)
      (let ((place (nearest)))
        (cnd-test-set! tree (walk (cnd-test tree) place name #f))
        (cnd-pass-set! tree (walk (cnd-pass tree) place name tail?))
        (cnd-fail-set! tree (walk (cnd-fail tree) place name tail?)))
      tree)
     ((seq? tree)
      (do ((rest (seq-ls tree) (cdr rest))) ((null? rest) tree)
        (set-car! rest (walk (car rest) place name (and tail? (null? (cdr rest)))))))
     ((set? tree)
      (let ((place (nearest)))
        (set-value-set! tree (walk (set-value tree) place name #f))
        (walk (set-var tree) place name #f)
        (observe tree place))
      tree)
     (else tree))))

;; FORM's syntax tree. A mistake in it is reported at PLACE, unless Chibi knows a nearer one.
(define (analyze-at form place env observe)
  (annotate (call-with-guard (lambda () (%analyze form env))
                             (lambda (error raise-again)
                               (raise-syntax-error error (or (%source error) place))))
            place
            observe))

(define (trace-at place) `("" ("" ,(car place) ,(cdr place))))

(define (raise-syntax-error error place)
  (let ((syntax-error (make-exception 'syntax
                                      (or (exception-message error) "a macro raised")
                                      (strip-syntactic-closures (exception-irritants error))
                                      #f #f)))
    (when place
      (%error-trace-set! syntax-error (trace-at place)))
    (raise syntax-error)))

;; Chibi clears a variable as it compiles a new definition, which may want the old value, or fail.
(define (compile-at form place env observe)
  (let* ((cells (filter-map (lambda (form) (and (subject form) (bound-in env (subject form))))
                            (if (and (list? form) (pair? form) (eq? 'begin (car form)))
                                (cdr form)
                                (list form))))
         (old-values (map cdr cells)))
    (dynamic-wind
     list
     (lambda () (generate (list car (list cons (analyze-at form place env observe) #f)) env))
     (lambda ()
       (for-each (lambda (cell old)
                   (when (and (eq? (cdr cell) unspecified) (not (macro? old))) (set-cdr! cell old)))
                 cells old-values)))))
