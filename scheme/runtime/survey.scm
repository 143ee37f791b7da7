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

;; An argument's value if it is a constant, and otherwise #f.
(define (constant tree)
  (let ((value (if (lit? tree) (lit-value tree) tree)))
    (and (or (string? value) (and (lit? tree) (small? value))) value)))

;; A list of findings, each one of:
;;   (use line name)                 a global name that is not defined so far
;;   (call line name constant ...)   a call of a global name
;;   (set line name range)           a definition or set!; for a lambda, with its count-range
;;   (failed kind message irritants trace)
(define (survey name text)
  (let ((findings '()))
    (define (found! finding) (set! findings (cons finding findings)))
    (define (observe tree place)
      (define (note! kind name . details)
        (when (equal? (car place) source-name)
          (found! `(,kind ,(cdr place) ,(strip-syntactic-closures name) ,@details))))
      (define (own-cell tree)
        (let ((cell (global-cell tree)))
          (and cell (eq? cell (env-cell top-level (car cell))) cell)))
      (cond ((ref? tree)
             (unless (%bound? (ref-cell tree)) (note! 'use (car (ref-cell tree)))))
            ((set? tree)
             (let ((cell (own-cell (set-var tree))) (value (set-value tree)))
               (when cell
                 (note! 'set (car cell) (and (lambda? value) (count-range (lambda-params value)))))))
            ((own-cell (car tree))
             => (lambda (cell) (apply note! 'call (car cell) (map constant (cdr tree)))))))
    (define source-name name)
    (define (attempt thunk)
      (call-with-guard thunk (lambda (error raise-again) (found! (failure error '())) '())))
    (let ((forms (attempt (lambda () (read-forms name text)))))
      (for-each (lambda (entry) (shadow-early! (car entry))) forms)
      (for-each (lambda (entry)
                  (%note-trace! (trace-at (cdr entry)))
                  (attempt (lambda () (analyze-at (car entry) (cdr entry) observe))))
                forms))
    (reverse findings)))
