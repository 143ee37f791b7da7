;; Calls to Python. A message starts with a string for a primitive, and with a symbol for a
;; service of the interpreter itself. The answer is (#t . value) or (#f kind message details).

(define (call-host message)
  (let ((answer (%suspend message #f)))
    (if (car answer)
        (cdr answer)
        (apply1 raise-with-details (cdr answer)))))

(define (make-primitive name)
  (lambda arguments (call-host (cons name arguments))))

;;> Read the JSON in TEXT. An object becomes an alist with symbol keys, an array a vector, and
;;> null the symbol null. Bad JSON raises an error of kind json.
(define (json-parse text)
  (expect string? "a string" text)
  (call-host (list 'json-parse text)))

;;> Write VALUE as JSON. An alist is an object, and so is the empty list; a vector or any other
;;> list is an array.
(define (json-emit value)
  (call-host (list 'json-emit value)))

;; A session replaces current-second with a primitive, which is logged. The jiffies never are.
(define (current-second) (call-host '(second)))
(define (current-jiffy) (call-host '(jiffy)))
(define (jiffies-per-second) 1000000000)

;; What a call of `parallel` shares with its branches. A slot holds a thunk, and then its value.
(define (make-fork thunks) (vector (list->vector thunks) (thread-parameters) #f))
(define (fork-slots fork) (vector-ref fork 0))
(define (fork-parameters fork) (vector-ref fork 1))
(define (fork-exit fork) (vector-ref fork 2))
(define (fork-exit-set! fork thunk) (vector-set! fork 2 thunk))

(define max-branches 1000)

;;> Call the THUNKS at once, and return their values in order. They take turns whenever one calls
;;> a primitive. If one fails, the others are cancelled and its error is raised again.
(define (parallel . thunks)
  (for-each (lambda (thunk) (expect procedure? "a procedure of no arguments" thunk)) thunks)
  (when (> (length thunks) max-branches)
    (raise-error 'range "too many branches at once; the most is" max-branches))
  (let* ((fork (make-fork thunks))
         (answer (%suspend (list 'parallel (length thunks)) fork)))
    (cond ((not (car answer)) (raise-error (cadr answer) (car (cddr answer))))
          ((fork-exit fork) => (lambda (exit) (exit)))
          (else (vector->list (fork-slots fork))))))

;; Python's side of `parallel` runs this job for each thunk. It ends with whether all went well.
(define (run-branch fork index)
  (define (leave-branch exit)
    (wind-to! (wind-root (%dk)))
    (unless (fork-exit fork) (fork-exit-set! fork exit))
    (%suspend '(done #f) #f))
  (begin-wind-chain! leave-branch)
  (thread-parameters-set! (fork-parameters fork))
  (call-with-guard
   (lambda () (vector-set! (fork-slots fork) index ((vector-ref (fork-slots fork) index))))
   (lambda (condition raise-again) (leave-branch (lambda () (raise condition)))))
  (%suspend '(done #t) #f))
