;; import and cond-expand. Chibi's own would load code from the disk. These know only the libraries
;; that are in the image, all of whose names a strategy has already.

(define (present? library) (assoc library library-names))

;; What the import set WANTED gives, as an alist from each new name to the standard one.
(define (imported-names wanted)
  (define (inner) (imported-names (cadr wanted)))
  (define (renamed rename)
    (map (lambda (entry) (cons (rename (car entry)) (cdr entry))) (inner)))
  (define (listed? entry) (memq (car entry) (cddr wanted)))
  (if (present? wanted)
      (map (lambda (name) (cons name name)) (cdr (present? wanted)))
      (case (and (list? wanted) (> (length wanted) 1) (pair? (cadr wanted)) (car wanted))
        ((only) (filter listed? (inner)))
        ((except) (remove listed? (inner)))
        ((prefix)
         (let ((prefix (symbol->string (car (cddr wanted)))))
           (renamed (lambda (name) (string->symbol (string-append prefix (symbol->string name)))))))
        ((rename) (renamed (lambda (name) (car (assoc-ref (cddr wanted) name (list name))))))
        (else (error (string-append
                      "there is no library " (write-to-string wanted) ". Built in are R7RS-small "
                      "(without files and processes), SRFI 1 and 69, match and regexp-search; "
                      "for your own code, use (include \"file.scm\")"))))))

;; A new name is for what the old one means in ENV, so a sandbox gains nothing by an import.
(define-syntax import-built-in
  (lambda (form env macro-env)
    (for-each (lambda (entry)
                (let ((cell (and (not (eq? (car entry) (cdr entry))) (bound-in env (cdr entry)))))
                  (when cell (env-define! env (car entry) (cdr cell)))))
              (append-map imported-names (strip-syntactic-closures (cdr form))))
    unspecified))

(define-syntax refuse-library
  (er-macro-transformer
   (lambda (form rename compare)
     (error "there is no define-library; put shared code in a file, and (include \"file.scm\")"))))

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
