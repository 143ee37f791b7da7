;; eval, and environments that are cut off from the strategy's.

(define-record-type sandbox
  (new-sandbox bindings seconds)
  sandbox?
  (bindings sandbox-bindings)
  (seconds sandbox-seconds)
  (env sandbox-env sandbox-env-set!))

;; Limit on the CPU time of one `eval` in a sandbox, unless it sets another: error `runaway`; but an
;; endless loop in Chibi's C code, as over a circular literal, ends the turn.
(define sandbox-cpu-seconds 5)

;; The standard names that reach the strategy's environment, its branches or a clock.
(define withheld-names '(include seal-library! note-mistake! parallel current-second current-jiffy))

;;> `(sandbox-environment [bindings [options]])` an environment for `eval`. Code in it, such as a
;;> model's, has the standard names, those of this section but `parallel` and `include`, and
;;> BINDINGS, an alist of names and values. It has no primitive, and nothing of the library or the
;;> strategy. What it defines stays in it. A procedure in BINDINGS runs as it would outside, and
;;> may call primitives. `(environment '(scheme base) ...)` makes one with just those libraries.
;;>
;;> An endless loop or recursion, or runaway memory, raises an error of kind `runaway` and clears
;;> the code's definitions. The option `(seconds . 5)` is the CPU time of each `eval`; it does not
;;> cover a procedure that the code returns. This contains mistakes, but Chibi is not memory-safe:
;;> run code that may be hostile as a command.
(define (sandbox-environment . rest)
  (define (alist-with? key? value)
    (and (list? value) (every (lambda (entry) (and (pair? entry) (key? (car entry)))) value)))
  (let ((bindings (if (pair? rest) (car rest) '()))
        (options (if (> (length rest) 1) (cadr rest) '())))
    (expect (cut alist-with? symbol? <>) "an alist such as `((name . ,value))" bindings)
    (expect (cut alist-with? (cut eq? 'seconds <>) <>) "options such as '((seconds . 5))" options)
    (make-sandbox (map (lambda (entry) (cons (car entry) (car entry))) standard-values)
                  bindings
                  (assoc-ref options 'seconds sandbox-cpu-seconds))))

(define (environment . imports)
  (make-sandbox (append-map imported-names imports) '() sandbox-cpu-seconds))

(define (interaction-environment) 'top-level)

(define (reset-sandbox! box)
  (sandbox-env-set! box (make-environment))
  (bind-all! (sandbox-env box) (sandbox-bindings box)))

;; Call (EVALUATE env) with the Chibi environment that WHERE, a list of at most one, stands for.
(define (evaluate-in where evaluate)
  (cond ((or (null? where) (eq? (car where) 'top-level)) (evaluate top-level))
        (else (expect sandbox? "an environment" (car where))
              (evaluate-in-sandbox (car where) evaluate))))

(define (evaluate-in-sandbox box evaluate)
  (define (run)
    ;; New cells, so that the code cannot redirect the strategy's ports by setting them.
    (parameterize ((current-output-port (current-output-port))
                   (current-error-port (current-output-port))
                   (current-input-port no-input))
      (evaluate (sandbox-env box))))
  (let* ((fork (make-fork (list run)))
         (answer (%suspend (list 'confined (sandbox-seconds box)) fork)))
    (when (and answer (not (car answer))) (reset-sandbox! box))
    (car (fork-results fork answer))))

;;> `(eval form [environment])` evaluate FORM in ENVIRONMENT, by default the strategy's own.
(define (eval form . where)
  (evaluate-in where (lambda (env) ((compile-at form #f env list)))))

;;> `(eval-string text [environment])` evaluate each form in TEXT, and return the last value.
(define (eval-string text . where)
  (expect-string text)
  (evaluate-in where
               (lambda (env)
                 (fold (lambda (entry previous) ((compile-at (car entry) (cdr entry) env list)))
                       unspecified
                       (read-forms "code" text)))))

;; NAMES is an alist from each name in the sandbox to a standard name. GIVEN's names win.
(define (make-sandbox names given seconds)
  (define (staying-inside evaluate)
    (lambda (code . where) (evaluate code (or (find sandbox? where) box))))
  (define own-values
    `((eval . ,(staying-inside eval))
      (eval-string . ,(staying-inside eval-string))
      (interaction-environment . ,(lambda () box))
      ,@standard-values))
  (define (binding entry)
    (and (not (standard-memq (cdr entry) withheld-names))
         (cons (car entry) (cdr (standard-assq (cdr entry) own-values)))))
  (define box (new-sandbox (append (filter-map binding names) (reverse given)) seconds))
  (expect (lambda (seconds) (and (real? seconds) (> seconds 0))) "a number of seconds" seconds)
  (reset-sandbox! box)
  box)
