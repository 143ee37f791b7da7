;; What a file defines, uses and calls, found without running it. Its macros are expanded.

(define (count-range parameters)
  (let count ((rest parameters) (least 0))
    (if (pair? rest)
        (count (cdr rest) (+ least 1))
        (list least (and (null? rest) least)))))

;; The (least most) arguments that the procedure called NAME takes, or #f if it is none.
;; Where there is no most, it is #f.
(define (arity name)
  (let ((value (cond ((bound? name) => cdr) (else #f))))
    (cond ((closure? value)
           (let ((least (procedure-arity value)))
             (list least (and (not (procedure-variadic? value)) least))))
          ((opcode? value)
           (let ((least (opcode-num-params value)))
             (list least (and (not (opcode-variadic? value)) least))))
          (else #f))))

;; For an argument that is a string or quoted, its value; for a global name, #(name); else #f.
(define (constant tree)
  (let ((value (if (lit? tree) (lit-value tree) tree)))
    (cond ((global-cell tree) => (lambda (cell) (vector (strip-syntactic-closures (car cell)))))
          (else (and (or (string? value) (and (lit? tree) (small? value 150))) value)))))

;; A list of findings about the file and those that it includes. A place is (file line).
;;   (use place name)                a use of a global name; each set comes with one too
;;   (local place name)              a parameter or an inner definition
;;   (call place name constant ...)  a call of a global name
;;   (set place name value)          a define or set!, to a string, a lambda's count-range or #f
;;   (failed kind message irritants trace place)
(define (survey file text)
  (let ((findings '()) (files '()))
    (define (found! finding) (set! findings (cons finding findings)))
    (define (observe tree place)
      (define (note! kind name . details)
        (when (member (car place) files)
          (found! `(,kind (,(car place) ,(cdr place)) ,(strip-syntactic-closures name) ,@details))))
      (define (own-cell tree)
        (let ((cell (global-cell tree)))
          (and cell (eq? cell (env-cell top-level (car cell))) cell)))
      (cond ((ref? tree)
             (when (or (own-cell tree) (not (%bound? (ref-cell tree))))
               (note! 'use (car (ref-cell tree)))))
            ((lambda? tree)
             (for-each (lambda (name) (when (symbol? name) (note! 'local name)))
                       (append (flatten-dot (lambda-params tree)) (lambda-locals tree))))
            ((set? tree)
             (let ((cell (own-cell (set-var tree))) (value (set-value tree)))
               (when cell
                 (note! 'set (car cell) (if (lambda? value)
                                            (count-range (lambda-params value))
                                            (and (string? value) value))))))
            ((own-cell (car tree))
             => (lambda (cell) (apply note! 'call (car cell) (map constant (cdr tree)))))))
    (define (attempt thunk)
      (call-with-guard thunk (lambda (error raise-again) (found! (failure error '())) '())))
    (let ((forms (attempt (lambda () (read-with-includes file text)))))
      (set! files (srfi-delete-duplicates (map cadr forms)))
      (for-each (lambda (entry) (claim-name! (car entry) (cdr entry))) forms)
      (for-each (lambda (entry)
                  (%note-trace! (trace-at (cdr entry)))
                  (attempt (lambda () (analyze-at (car entry) (cdr entry) top-level observe))))
                forms))
    (reverse findings)))
