;; How a strategy's source becomes code whose errors know their lines.

;; A tail call leaves no frame, and so no line for an error. A call of a built-in or shipped
;; procedure need not be one, unless it goes straight on to the caller's own code.
(define (keep-frame? call)
  (let ((cell (global-cell (car call))))
    (cond ((not cell) #f)
          ((eq? (cdr cell) error))
          ((not (standard-cell? cell)) (standard-memq (car cell) shipped-names))
          ((eq? (car cell) 'apply) (and (pair? (cdr call)) (keep-frame? (cdr call))))
          (else (not (standard-memq (car cell) '(call/cc call-with-current-continuation
                                                 call-with-values force)))))))

;; A true tail call asks this for its operator, while its frame is still there.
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

;; A let, an anonymous procedure or a macro's own goes by the name of the procedure around it.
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
(define (analyze-at form place observe)
  (annotate (call-with-guard (lambda () (%analyze form top-level))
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
(define (compile-at form place)
  (let* ((cells (filter-map (lambda (form) (cond ((subject form) => bound?) (else #f)))
                            (if (and (list? form) (pair? form) (eq? 'begin (car form)))
                                (cdr form)
                                (list form))))
         (old-values (map cdr cells)))
    (dynamic-wind
     list
     (lambda () (generate (list car (list cons (analyze-at form place list) #f)) top-level))
     (lambda ()
       (for-each (lambda (cell old)
                   (when (and (eq? (cdr cell) unspecified) (not (macro? old))) (set-cdr! cell old)))
                 cells old-values)))))

;;> Evaluate FORM at the top level, which is the only environment.
(define (eval form . environment) ((compile-at form #f)))

;; The line of the next thing in PORT that is neither a blank nor a line's comment.
(define (next-line port)
  (let ((char (peek-char port)))
    (cond ((eqv? char #\;) (read-line port) (next-line port))
          ((and (char? char) (char-whitespace? char)) (read-char port) (next-line port))
          (else (port-line port)))))

;; The forms in TEXT, each as (form . place).
(define (read-forms name text)
  (let ((port (%open-source text name)) (start 1))
    (%note-trace! (trace-at (cons name 1)))
    (call-with-guard
     (lambda ()
       (let next ((forms '()))
         (set! start (next-line port))
         (let ((form (read port)))
           (if (eof-object? form)
               (reverse forms)
               (next (cons (cons form (or (%source form) (cons name start))) forms))))))
     (lambda (error raise-again)
       ;; What never ends is reported where it starts. For a list, Chibi knows that line.
       (raise-syntax-error error
                           (cons name (if (eq? 'read-incomplete (exception-kind error))
                                          (or (find fixnum? (error-object-irritants error)) start)
                                          (port-line port))))))))

(define (load-source name text)
  (unless (member name loaded-files) (set! loaded-files (cons name loaded-files)))
  (let ((forms (read-forms name text)))
    (for-each (lambda (entry) (claim-name! (car entry))) forms)
    (fold (lambda (entry previous)
            (%note-trace! (trace-at (cdr entry)))
            ((compile-at (car entry) (cdr entry))))
          unspecified
          forms)))
