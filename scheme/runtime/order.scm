;; Run code in the order in which it is written. Chibi evaluates operands from right to left, and
;; a body's definitions before all of its expressions; with model turns for effects, that matters.

(define (compound? tree) (or (pair? tree) (cnd? tree) (seq? tree) (set? tree)))

(define (changeable? tree)
  (or (compound? tree)
      (and (ref? tree)
           (let ((cell (ref-cell tree)))
             (if (lambda? (cdr cell))
                 (standard-memq (car cell) (lambda-set-vars (cdr cell)))
                 (not (standard-cell? cell)))))))

(define (call-at place . parts)
  (pair-source-set! parts place)
  parts)

;; CALL; or, if the order of its operands matters, a let that binds them in reverse and then makes
;; the call. Either way the call itself passes through FINISH. NAME names the let in traces.
(define (operands-in-order call name finish)
  (let ((operator (car call)) (operands (cdr call)) (place (%source call)))
    (define (bind-in-reverse binder)
      (lambda-params-set! binder (reverse (lambda-params binder)))
      (apply call-at place binder (reverse operands)))
    (cond ((not (and (any compound? operands) (> (count changeable? operands) 1))) (finish call))
          ((and (lambda? operator) (eqv? (length operands) (fixed-count (lambda-params operator))))
           (bind-in-reverse operator))
          (else
           (let* ((names (map (lambda (operand) (make-syntactic-closure top-level '() 'operand))
                              operands))
                  (binder (make-lambda name names #f '()))
                  (refs (map (lambda (name) (make-ref name (cons name binder))) names)))
             (for-each (lambda (ref) (slot-set! Ref ref 2 place)) refs)
             (lambda-source-set! binder place)
             (lambda-body-set! binder (finish (apply call-at place operator refs)))
             (bind-in-reverse binder))))))

(define (fixed-count parameters) (and (list? parameters) (length parameters)))

;; The gaps in TREE: the pairs, in its lists of statements, that hold just the unspecified value.
(define (gaps tree)
  (cond ((seq? tree)
         (srfi-pair-fold-right
          (lambda (cell later)
            (if (eq? (car cell) unspecified) (cons cell later) (append2 (gaps (car cell)) later)))
          '()
          (seq-ls tree)))
        ((cnd? tree) (append2 (gaps (cnd-pass tree)) (gaps (cnd-fail tree))))
        (else '())))

;; Chibi has moved each of PROCEDURE's definitions to the top of its body, and left a gap where it
;; stood. Put them back, but for those of procedures, which have no effect. A define-syntax leaves
;; a gap too, and then there is no telling which is which.
(define (definitions-in-order! procedure)
  (let ((count (length (lambda-defs procedure))) (body (lambda-body procedure)))
    (when (and (> count 0) (= count (length (gaps body))))
      (let ((definitions (srfi-take (seq-ls body) count)))
        (for-each (lambda (definition gap)
                    (unless (lambda? (set-value definition)) (set-car! gap definition)))
                  definitions
                  (gaps body))
        (seq-ls-set! body (append2 (filter (lambda (each) (lambda? (set-value each))) definitions)
                                   (list-tail (seq-ls body) count)))))))
