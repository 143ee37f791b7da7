;; What Python can ask of an interpreter. A job ends by sending (done value), or
;; (failed kind message irritants trace); it never returns.

(define (failure condition trace)
  (if (exception? condition)
      (list 'failed
            (error-kind condition)
            (abbreviate (exception-message condition) 'display)
            (map (lambda (irritant) (abbreviate irritant 'write))
                 (error-object-irritants condition))
            (or (%error-trace condition) trace))
      (list 'failed 'error "nothing caught the raise of"
            (list (abbreviate condition 'write)) trace)))

(define (call-by-name name arguments)
  (let ((cell (bound? name)))
    (cond ((not cell) (error "undefined variable" name))
          ((procedure? (cdr cell)) (apply (cdr cell) arguments))
          (else (cdr cell)))))

(define (show value)
  (cond ((eq? value unspecified) #f)
        (else (call-with-values (lambda () value)
                (lambda results
                  (and (pair? results) (string-join (map write-to-string results) "\n")))))))

(define (unbound-names)
  (filter (lambda (name) (not (bound? name))) (env-exports top-level)))

(define (perform job arguments)
  (case job
    ((load) (show (apply load-source arguments)))
    ((call) (apply call-by-name arguments))
    ((survey) (apply survey arguments))
    ((arity) (apply arity arguments))
    ((define-primitives) (define-primitives! arguments) #t)
    ((expect-primitives) (set! primitive-names arguments) #t)
    ((unbound-names) (unbound-names))))

(define (run-job job fork)
  (when fork (run-branch fork job))
  (begin-wind-chain! #f)
  (let ((first-failure #f))
    (%with-exception-handler
     (lambda (raised)
       (unless first-failure
         (set! first-failure
               (failure (if (continuable? raised) (exception-irritants raised) raised) (%trace))))
       (wind-to! (wind-root (%dk)))
       (%suspend first-failure #f))
     (lambda () (%suspend (list 'done (perform (car job) (cdr job))) #f)))))
