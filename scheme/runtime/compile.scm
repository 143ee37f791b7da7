;; The strategies' environment, and how their source becomes code.
;;
;; All strategy files share `top-level`, so a later define replaces an earlier one everywhere.
;; Standard names are in its parent. To define one of those shadows it from that file on, and
;; leaves earlier files alone; the runtime has other cells again, which even set! cannot reach.

(define standard-names (make-environment))
(define top-level (make-environment))

(define (adopt-standard-names! libraries)
  (define (value-of name) (cdr (env-cell libraries name)))
  (let ((names (let collect ((env libraries))
                 (if env (append (env-exports env) (collect (env-parent env))) '()))))
    ;; Syntax keeps its cell, by which macros know else and its like.
    (%import standard-names libraries
             (filter (lambda (name) (not (procedure? (value-of name)))) names)
             #t)
    (for-each (lambda (name)
                (when (procedure? (value-of name))
                  (env-define! standard-names name (value-of name))))
              names)
    (env-parent-set! top-level standard-names)))

(define primitive-names '())

(define (bound? name)
  (let ((cell (env-cell top-level name)))
    (and cell (%bound? cell) cell)))

(define (define-primitives! names)
  (set! primitive-names (map string->symbol names))
  (for-each (lambda (name symbol)
              (unless (let ((cell (bound? symbol))) (and cell (not (standard-cell? cell))))
                (env-define! top-level symbol (make-primitive name))))
            names primitive-names))

(define (standard-cell? cell)
  (and (symbol? (car cell)) (eq? cell (env-cell standard-names (car cell)))))

(define (global-cell tree)
  (and (ref? tree) (not (lambda? (cdr (ref-cell tree)))) (ref-cell tree)))

;; A tail call leaves no frame, and so no line for an error. A call of a built-in procedure
;; need not be one, unless it goes on to the caller's own code.
(define (keep-frame? operator)
  (let ((cell (global-cell operator)))
    (and cell
         (if (standard-cell? cell)
             (not (standard-memq (car cell) '(apply call/cc call-with-current-continuation
                                              call-with-values eval force)))
             (standard-memq (car cell) primitive-names)))))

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
        (if (and tail? (keep-frame? operator))
            (list car (list cons tree #f))
            tree)))
     ((global-cell tree)
      (slot-set! Ref tree 2 place)
      (observe tree place)
      tree)
     ((lambda? tree)
      ;; A let or an anonymous procedure goes by the name of the procedure around it.
      (unless (lambda-name tree) (lambda-name-set! tree name))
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

(define-syntax refuse-import
  (er-macro-transformer
   (lambda (form rename compare)
     (error "remove this import: all that a strategy can use is already defined"))))

(define (ignore . arguments) #f)

;;> Evaluate FORM at the top level.
(define (eval form . environment)
  ((generate (analyze-at form #f ignore) top-level)))

;; The forms in TEXT, each as (form . place).
(define (read-forms name text)
  (let ((port (%open-source text name)))
    (%note-trace! (trace-at (cons name 1)))
    (call-with-guard
     (lambda ()
       (let next ((forms '()))
         (let ((form (standard-read port)))
           (if (eof-object? form)
               (reverse forms)
               (let ((place (or (%source form) (cons name (port-line port)))))
                 (next (cons (cons form place) forms)))))))
     (lambda (error raise-again)
       ;; For a list or a string that never ends, Chibi gives the line where it starts.
       (let ((start (and (eq? 'read-incomplete (exception-kind error))
                         (find fixnum? (error-object-irritants error)))))
         (raise-syntax-error error (cons name (or start (port-line port)))))))))

;; If FORM defines a standard name, shadow it now, for the forms above it to use too.
(define (shadow-early! form)
  (when (and (pair? form) (eq? 'define (car form)) (pair? (cdr form)))
    (let* ((name (if (pair? (cadr form)) (car (cadr form)) (cadr form)))
           (cell (and (symbol? name) (bound? name))))
      (when (and cell (standard-cell? cell) (procedure? (cdr cell)))
        ;; Not the procedure itself, which the compiler might inline.
        (env-define! top-level name (lambda arguments (apply (cdr cell) arguments)))))))

(define (load-source name text)
  (let ((forms (read-forms name text)))
    (for-each (lambda (entry) (shadow-early! (car entry))) forms)
    (fold (lambda (entry previous)
            (%note-trace! (trace-at (cdr entry)))
            (let ((tree (analyze-at (car entry) (cdr entry) ignore)))
              ((generate (list car (list cons tree #f)) top-level))))
          unspecified
          forms)))
