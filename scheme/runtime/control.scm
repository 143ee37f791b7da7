;; Continuations and errors.

(define unspecified (if #f #f))

;; Chibi tracks dynamic-wind with a chain of points, each a vector of four; (%dk) is the innermost.
;; Each fiber has its own chain, and the root has two more slots. In a branch, the first holds
;; LEAVE-BRANCH, which ends the branch and has its parent call a thunk. For the second, see
;; cancel-branch.
(define (begin-wind-chain! leave-branch)
  (%dk (vector 0 #f #f #f leave-branch 0)))

(define (branch-leaver root) (vector-ref root 4))
(define (least-depth root) (vector-ref root 5))

(define (wind-root point)
  (if (%point-parent point) (wind-root (%point-parent point)) point))

;; Unlike Chibi's, this leaves a point before it runs the after thunk, so that an error in that
;; thunk does not run it again for ever.
(define (wind-to! target)
  (let ((here (%dk)))
    (cond ((eq? here target))
          ((< (%point-depth here) (%point-depth target))
           (wind-to! (%point-parent target))
           ((%point-in target))
           (%dk target))
          (else
           (%dk (%point-parent here))
           ((%point-out here))
           (wind-to! target)))))

;; Run the branch's after thunks, and end it. While one runs, a jump outwards, as to a guard that
;; has caught its error, comes back here: the branch must not carry on with its work.
(define (cancel-branch)
  (let ((root (wind-root (%dk))) (outer (%point-parent (%dk))))
    (cond (outer (vector-set! root 5 (%point-depth outer))
                 (wind-to! outer)
                 (cancel-branch))
          (else ((branch-leaver root) cancel-branch)))))

(define (jump resume point value)
  (let ((root (wind-root (%dk))))
    (cond ((< (%point-depth point) (least-depth root)) (cancel-branch))
          ((eq? root (wind-root point))
           (wind-to! point)
           (resume value))
          ((branch-leaver root)
           => (lambda (leave-branch) (leave-branch (lambda () (jump resume point value)))))
          (else (error "this continuation belongs to another turn or evaluation")))))

(define (call-with-current-continuation receiver)
  (let ((point (%dk)))
    (%call/cc (lambda (resume) (receiver (lambda results (jump resume point (%values results))))))))

(define call/cc call-with-current-continuation)

;; The first handler to see an error records where it arose, and to raise it again keeps that.
(define (note-trace! condition)
  (when (and (exception? condition) (not (%error-trace condition)))
    (%error-trace-set! condition (%trace))))

(define (with-exception-handler handler thunk)
  (standard-with-exception-handler
   (lambda (condition) (note-trace! condition) (handler condition))
   thunk))

(define (continuable? raised)
  (and (exception? raised) (eq? 'continuable (exception-kind raised))))

;; Call BODY. If it raises, leave it and call (HANDLE condition raise-again).
;; RAISE-AGAIN goes back into BODY only for a continuable condition, which an outer handler may
;; answer, and not if it was raised in a branch, which has ended by then.
(define (call-with-guard body handle)
  (let ((outer (current-exception-handler)) (home (%dk)))
    ((call/cc
      (lambda (leave)
        (define (offer-to-outer raised)
          (%with-exception-handler outer (lambda () (raise raised))))
        (define (catch raised)
          (cond ((continuable? raised)
                 (note-trace! (exception-irritants raised))
                 ((call/cc
                   (lambda (return)
                     (let ((again (if (eq? (wind-root home) (wind-root (%dk)))
                                      (lambda () (return (lambda () (offer-to-outer raised))))
                                      (lambda () (raise (exception-irritants raised))))))
                       (leave (lambda () (handle (exception-irritants raised) again))))))))
                (else
                 (note-trace! raised)
                 (leave (lambda () (handle raised (lambda () (raise raised))))))))
        (let ((result (%with-exception-handler catch body)))
          (lambda () result)))))))

(define-syntax guard
  (er-macro-transformer
   (lambda (form rename compare)
     (unless (and (list? form) (> (length form) 2) (pair? (cadr form)) (list? (cadr form))
                  (identifier? (car (cadr form))) (every pair? (cdr (cadr form))))
       (error "guard is written (guard (name clause ...) body ...)"))
     (let ((clauses (cdr (cadr form)))
           (again (rename 'again)))
       `(,(rename 'call-with-guard)
         (,(rename 'lambda) () ,@(cddr form))
         (,(rename 'lambda) (,(car (cadr form)) ,again)
          (,(rename 'cond)
           ,@clauses
           ,@(if (any (lambda (clause) (compare (car clause) (rename 'else))) clauses)
                 '()
                 `((,(rename 'else) (,again)))))))))))

;;> The kind of the error object ERROR, as a symbol such as overflow or usage.
;;> It is error for one that (error ...) raised, and #f for a value that is no error object.
(define (error-kind error)
  (and (exception? error)
       (case (exception-kind error)
         ((user) 'error)
         ((compile read read-incomplete) 'syntax)
         (else => (lambda (kind) (if (symbol? kind) kind 'error))))))

;;> Raise an error object whose error-kind is the symbol KIND.
(define (raise-error kind message . irritants)
  (expect symbol? "a symbol" kind)
  (raise (make-exception kind message irritants #f #f)))

;;> The facts that a primitive gave with ERROR, as an alist; the empty list if there are none.
(define (error-details error)
  (let ((details (and (exception? error) (slot-ref Exception error details-slot))))
    (if (vector? details) (vector-ref details 0) '())))

;; Chibi keeps the failing procedure in this slot, and a primitive's error has none.
(define details-slot 3)

(define (raise-with-details kind message details)
  (raise (make-exception kind message '() (vector details) #f)))

;;> The HTTP status of the failed request that raised ERROR, or #f.
(define (error-status error) (assoc-ref (error-details error) 'status))

;;> How many seconds the server asked to wait, when a request raised ERROR; or #f.
(define (error-retry-after error) (assoc-ref (error-details error) 'retry-after))

(define (error-object-message error)
  (expect exception? "an error object" error)
  (exception-message error))

(define (error-object-irritants error)
  (expect exception? "an error object" error)
  (let ((irritants (exception-irritants error)))
    (if (list? irritants) irritants (list irritants))))

;;> Whether PROCEDURE can be called with COUNT arguments.
(define (procedure-takes? procedure count)
  (expect procedure? "a procedure" procedure)
  (or (opcode? procedure) ; a built-in one, which checks for itself
      (= count (procedure-arity procedure))
      (and (> count (procedure-arity procedure)) (procedure-variadic? procedure))))

(define (expect valid? description value)
  (unless (valid? value)
    (raise-error 'type (string-append "expected " description ", got") value)))
