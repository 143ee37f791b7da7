;; The strategies' environment.
;;
;; All strategy files share `top-level`, so a later define replaces an earlier one everywhere.
;; Standard names are in its parent. To define one of those shadows it from that file on, and
;; leaves earlier files alone. The parent holds copies, so not even set! changes the runtime's own.

(define standard-names (make-environment))
(define top-level (make-environment))

;; The standard names with their first values, and each library's list of names. Both are alists.
(define standard-values '())
(define library-names '())

(define (adopt-standard-names! everything libraries)
  (define (names-in env)
    (if env (append (env-exports env) (names-in (env-parent env))) '()))
  (set! standard-values
        (map (lambda (name) (cons name (cdr (env-cell everything name))))
             (srfi-delete-duplicates (names-in everything) eq?)))
  (set! library-names
        (map (lambda (library)
               (cons (car library)
                     (filter (lambda (name) (assq name standard-values)) (cdr library))))
             libraries))
  (bind-all! standard-names standard-values)
  (env-parent-set! top-level standard-names))

;; Give each name of ALIST a new cell in ENV.
(define (bind-all! env alist)
  (for-each (lambda (entry) (env-push! env (car entry) (cdr entry))) alist))

;; NAME's cell, if it has a value.
(define (bound-in env name)
  (let ((cell (env-cell env name)))
    (and cell (%bound? cell) cell)))

(define (bound? name) (bound-in top-level name))

(define (standard-cell? cell)
  (and (symbol? (car cell)) (eq? cell (env-cell standard-names (car cell)))))

(define (global-cell tree)
  (and (ref? tree) (not (lambda? (cdr (ref-cell tree)))) (ref-cell tree)))

;; The primitives and the library's names, less those that a later file has defined again.
(define shipped-names '())
;; Those others, each with the place of its new definition.
(define redefinitions '())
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

;; The symbol that FORM would define, if it is written like a definition; or #f.
(define (subject form)
  (and (pair? form) (pair? (cdr form))
       (let ((name (if (pair? (cadr form)) (car (cadr form)) (cadr form))))
         (and (symbol? name) name))))

;; Called for each FORM of a file before any runs. If FORM defines a standard name, the name gets
;; its new cell now, so that procedures higher up in the file use the file's definition too.
(define (claim-name! form place)
  (when (and (subject form) (eq? 'define (car form)))
    (let* ((name (subject form)) (cell (bound? name)))
      (when (standard-memq name shipped-names)
        (set! redefinitions (cons (cons name place) redefinitions))
        (set! shipped-names (srfi-delete name shipped-names eq?)))
      (when (and cell (standard-cell? cell) (or (procedure? (cdr cell)) (macro? (cdr cell))))
        ;; Until it is defined, it calls the old value, which itself the compiler might inline.
        (env-define! top-level name (lambda arguments (apply (cdr cell) arguments)))))))
