;; What Python can ask of an interpreter. A job ends by sending (done value), or
;; (failed kind message irritants trace place); it never returns.

;; The innermost line in TRACE that is the user's own. If the library called a procedure of theirs
;; with the wrong arguments, TRACE has none; but the procedure is among IRRITANTS, and has a line.
(define (place-of trace irritants)
  (let* ((frames (if (pair? trace) (cdr trace) '()))
         (places (append (map (lambda (frame) (apply cons (cdr frame))) frames)
                         (filter-map %source (filter closure? irritants))))
         (place (or (find (lambda (place) (not (member (car place) shipped-files))) places)
                    (and (pair? places) (car places)))))
    (and place (place->string place))))

;;> Where the error object ERROR arose, as "file:line"; or #f. A line of your own is preferred to
;;> one of the library's.
(define (error-place error)
  (and (exception? error) (place-of (%error-trace error) (error-object-irritants error))))

(define (failure condition trace)
  (define (report kind message irritants trace)
    (list 'failed kind (abbreviate message 'display)
          (map (lambda (irritant) (abbreviate irritant 'write)) irritants)
          trace (place-of trace irritants) (and (any record-alist? irritants) #t)))
  (if (exception? condition)
      (report (error-kind condition) (exception-message condition)
              (error-object-irritants condition) (or (%error-trace condition) trace))
      (report 'error "nothing caught the raise of" (list condition) trace)))

;; The report of the first mistake at each place that was caught and ended no job, the latest first.
(define caught-mistakes '())

(define (note-mistake! error)
  (let ((place (error-place error)))
    (unless (assoc place caught-mistakes)
      (set! caught-mistakes (cons (cons place (cdr (failure error #f))) caught-mistakes)))))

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
    ((clashes) (clashes))
    ((caught-mistakes) (reverse (map cdr caught-mistakes)))
    ((arity) (apply arity arguments))
    ((define-primitives) (define-primitives! arguments) #t)
    ((expect-primitives) (set! shipped-names arguments) #t)
    ((unbound-names) (unbound-names))))

(define (run-job job fork)
  (when fork (run-branch fork job))
  (begin-wind-chain! #f)
  (use-console!)
  (let ((first-failure #f))
    (%with-exception-handler
     (lambda (raised)
       (cond ((branch-leaver (wind-root (%dk))) ; a branch has passed on a continuable condition
              => (lambda (leave-branch) (leave-branch (lambda () (raise raised))))))
       (unless first-failure
         (set! first-failure
               (failure (if (continuable? raised) (exception-irritants raised) raised) (%trace))))
       (wind-to! (wind-root (%dk)))
       (%suspend first-failure #f))
     (lambda () (%suspend (list 'done (perform (car job) (cdr job))) #f)))))
