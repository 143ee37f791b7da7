;; The strategies' environment.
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

(define (bound? name)
  (let ((cell (env-cell top-level name)))
    (and cell (%bound? cell) cell)))

(define (standard-cell? cell)
  (and (symbol? (car cell)) (eq? cell (env-cell standard-names (car cell)))))

(define (global-cell tree)
  (and (ref? tree) (not (lambda? (cdr (ref-cell tree)))) (ref-cell tree)))

;; The primitives and the library's names, less those that a later file has defined again.
(define shipped-names '())
(define shipped-files '())
(define loaded-files '())

(define (define-primitives! names)
  (for-each (lambda (name)
              (let* ((symbol (string->symbol name)) (cell (bound? symbol)))
                (when (or (not cell) (standard-cell? cell))
                  (env-define! top-level symbol (make-primitive name)))))
            names)
  (set! shipped-names (env-exports top-level))
  (set! shipped-files loaded-files))

;; The library calls this at its end. From then on, to define one of its names again changes the
;; library itself only if that name is among OPEN. Any other gets a new cell, with the same value.
(define (seal-library! open)
  (for-each (lambda (name)
              (let ((cell (bound? name)))
                (when (and cell (not (memq name open)) (not (memq name shipped-names)))
                  (env-push! top-level name (cdr cell)))))
            (env-exports top-level)))

;; The symbol that FORM would define, if it is written like a definition; or #f.
(define (subject form)
  (and (pair? form) (pair? (cdr form))
       (let ((name (if (pair? (cadr form)) (car (cadr form)) (cadr form))))
         (and (symbol? name) name))))

;; If FORM defines a name, make it the file's own now, for the forms above it to use too.
(define (claim-name! form)
  (when (and (subject form) (eq? 'define (car form)))
    (let* ((name (subject form)) (cell (bound? name)))
      (when (standard-memq name shipped-names)
        (set! shipped-names (srfi-delete name shipped-names eq?)))
      (when (and cell (standard-cell? cell) (procedure? (cdr cell)))
        ;; Not the procedure itself, which the compiler might inline.
        (env-define! top-level name (lambda arguments (apply (cdr cell) arguments)))))))

;; Chibi's own import, environment and cond-expand would load code from the disk. These know only
;; the libraries that are in `top-level` already.
(define (present? library)
  (member (strip-syntactic-closures library)
          '((scheme base) (scheme case-lambda) (scheme char) (scheme complex) (scheme cxr)
            (scheme eval) (scheme inexact) (scheme lazy) (scheme read) (scheme repl) (scheme time)
            (scheme write) (srfi 1) (srfi 69) (chibi match))))

(define (environment . imports)
  (for-each (lambda (wanted)
              (cond ((present? wanted))
                    ((and (list? wanted) (> (length wanted) 1)
                          (memq (strip-syntactic-closures (car wanted)) '(only except)))
                     (environment (cadr wanted)))
                    (else (error "all that a strategy can use is defined already; do not import"
                                 wanted))))
            imports)
  'top-level)

(define (interaction-environment) (environment))

(define-syntax check-import
  (er-macro-transformer
   (lambda (form rename compare)
     (apply environment (cdr form))
     unspecified)))

(define (features)
  (list 'r7rs 'chibi 'nodwyn 'exact-complex 'full-unicode 'ratios 'srfi-1 'srfi-69))

(define (holds? requirement)
  (if (pair? requirement)
      (case (car requirement)
        ((and) (every holds? (cdr requirement)))
        ((or) (any holds? (cdr requirement)))
        ((not) (not (holds? (cadr requirement))))
        ((library) (present? (cadr requirement)))
        (else (error "cond-expand does not know the requirement" requirement)))
      (memq requirement (cons 'else (features)))))

(define-syntax expand-by-features
  (er-macro-transformer
   (lambda (form rename compare)
     (let ((clause (find (lambda (clause) (holds? (strip-syntactic-closures (car clause))))
                         (cdr form))))
       (if clause (cons (rename 'begin) (cdr clause)) unspecified)))))
