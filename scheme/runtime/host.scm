;; Calls to Python. A message starts with a string for a primitive, and with a symbol for a
;; service of the interpreter itself. The answer is (#t . value) or (#f kind message details); or
;; #f, when the branch has been cancelled.

(define (call-host message) (take-answer (%suspend message #f)))

(define (take-answer answer)
  (cond ((not answer) (cancel-branch))
        ((car answer) (cdr answer))
        (else (apply1 raise-with-details (cdr answer)))))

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

;; What a fiber shares with the fibers that it starts. A slot holds a thunk, and then its value.
;; The exit is a thunk for the parent to call, from the first branch that did not return.
(define (make-fork thunks) (vector (list->vector thunks) (thread-parameters) #f))
(define (fork-slots fork) (vector-ref fork 0))
(define (fork-parameters fork) (vector-ref fork 1))
(define (fork-exit fork) (vector-ref fork 2))
(define (fork-exit-set! fork thunk) (vector-set! fork 2 thunk))

;; The values of FORK's thunks, once Python has run them and given its ANSWER.
(define (fork-results fork answer)
  (take-answer answer)
  (if (fork-exit fork) ((fork-exit fork)) (vector->list (fork-slots fork))))

;; Limit on the branches of one `parallel`: error.
(define max-branches 1000)

;;> Call the THUNKS at once, and return a list of their values; a thunk's several values become a
;;> list. They start in order, and take turns whenever one calls a primitive. If one fails, the
;;> others are cancelled, their `dynamic-wind` thunks run, and its error is raised again.
(define (parallel . thunks)
  (for-each (lambda (thunk) (expect procedure? "a procedure of no arguments" thunk)) thunks)
  (when (> (length thunks) max-branches)
    (raise-error 'range "too many branches at once; the most is" max-branches))
  (map (lambda (value)
         (call-with-values (lambda () value) (lambda all (if (= 1 (length all)) value all))))
       (let ((fork (make-fork thunks)))
         (fork-results fork (%suspend (list 'parallel (length thunks)) fork)))))

;; The job of each of a fork's fibers. It ends with whether its thunk returned.
(define (run-branch fork index)
  (define (leave-branch exit)
    (wind-to! (wind-root (%dk)))
    (unless (fork-exit fork) (fork-exit-set! fork exit))
    (%suspend '(done #f) #f))
  (begin-wind-chain! leave-branch)
  (thread-parameters-set! (fork-parameters fork))
  (let ((outer (current-exception-handler)) (slots (fork-slots fork)))
    (%with-exception-handler
     (lambda (raised)
       (cond ((continuable? raised) (%with-exception-handler outer (lambda () (raise raised))))
             (else (note-trace! raised)
                   (leave-branch (lambda () (raise raised))))))
     (lambda () (vector-set! slots index ((vector-ref slots index))))))
  (%suspend '(done #t) #f))
