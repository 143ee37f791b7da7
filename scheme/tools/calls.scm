;;; Running a model's calls, through the hooks.

;; Limit on the calls to agent tools that run at once: the rest run in later batches.
;;> How many of one reply's agent-tool calls run at once.
(define side-by-side-limit 8)

;;> The arguments of CALL, as an alist with symbol keys. Raises an error if they are not a
;;> JSON object.
(define (call-args call)
  (let* ((json (assoc-ref call 'args))
         (args (if (string-blank? json) '() (guard (bad (#t #f)) (json-parse json)))))
    (unless (list? args)
      (raise-error 'usage "the arguments must be one JSON object"))
    (remove (lambda (arg) (eq? (cdr arg) 'null)) args)))

;; CALL's argument KEY if it is a string, else #f. Bad arguments are the tool's to complain of.
(define (string-arg call key)
  (let ((value (guard (unreadable (#t #f)) (assoc-ref (call-args call) key))))
    (and (string? value) value)))

;;> Give each of CALLS its result, in order, and return the results: alists like those of
;;> `run-tools`. Agent tools are answered by their handlers, side by side where their calls are next
;;> to each other, and the rest by the core. The tool hooks and `filter-result` run here. A call
;;> from `use-tool`, or from a model that is offered no tools, has the id #f.
(define (run-calls calls)
  (if (null? calls)
      '()
      (let ((results (cond ((not (agent-tool-of (car calls))) (list (run-built-in (car calls))))
                           ((not (side-by-side? (car calls))) (run-side-by-side (take calls 1)))
                           (else (run-side-by-side (take-up-to (take-while side-by-side? calls)
                                                               side-by-side-limit))))))
        (when (pair? (hooks-on 'after-tool))
          (for-each (lambda (call result) (run-hook 'after-tool call result)) calls results))
        (append results (run-calls (drop calls (length results)))))))

;;> Run the tool NAME with ARGS, an alist, for a model that asked in some other way than by a call,
;;> and return the result. Use it for whatever comes from a model's text: unlike `call-tool`, it
;;> goes through `run-calls`, so the user's hooks, wrappers and removals apply.
(define (use-tool name args)
  (parameterize ((current-options '()))
    (car (run-calls (list (text-call name (json-emit args)))))))

;; A call to a tool that was not offered goes to `run-built-in`, which refuses it.
(define (agent-tool-of call)
  (let ((tool (assoc (assoc-ref call 'name) offered-agent-tools)))
    (and tool (assoc-ref call 'offered) (cdr tool))))

(define (side-by-side? call)
  (let ((tool (agent-tool-of call)))
    (and tool (not (assoc-ref tool 'serial)))))

(define (run-built-in call)
  (define (run-text-call)
    (unless (assoc-ref call 'offered)
      (refuse (concat "not executed: you were not offered a tool " (assoc-ref call 'name))))
    (call-tool-for-model call (assoc-ref call 'name) (call-args call)))
  (cond ((hook-refusal call))
        ((assoc-ref call 'id) (filter-logged-result call (car (run-tools (list call)))))
        (else (filtered call (result-of call run-text-call)))))

(define (result-cap)
  (* bytes-per-token (assoc-ref (window-limits (current-model)) 'max-result-tokens)))

;; While a model's call waits, the core knows that model's cap.
(define (call-tool-for-model call name args)
  (call-tool name args `((for-call . ,(or (assoc-ref call 'id) (assoc-ref call 'key #f)))
                         ,@(if (call-being-answered) '() `((max-bytes . ,(result-cap)))))))

;; The hooks run first and in order, so that their questions and state never interleave. Even a
;; lone call gets a branch, which folds any context that its handler leaves open.
(define (run-side-by-side calls)
  (apply parallel (map-in-order (lambda (call)
                                  (let ((refused (hook-refusal call)))
                                    (lambda () (or refused (run-agent-tool call)))))
                                calls)))

;; If a hook objects, skip CALL and return its result. A hook that breaks objects too.
(define (hook-refusal call)
  (and (hooks-apply? call)
       (guard (objection (#t (when (assoc-ref call 'id)
                               (skip-tools (list call) (failure-text objection)))
                             (call-result call "skipped" (failure-text objection))))
         (run-hook 'before-tool call)
         #f)))

;; A guard copies the stack, so a read is spared it while the only hook is the one for commands.
(define (hooks-apply? call)
  (match (hooks-on 'before-tool)
    (() #f)
    ((only) (or (not (eq? only confirm-irreversible)) (call-command call)))
    (_ #t)))

(define (run-agent-tool call)
  (let ((result (filtered call (result-of call (lambda () (run-handler call))))))
    (when (assoc-ref call 'id)
      (guard (already ((eq? (error-kind already) 'usage))) ; the handler answered the call itself
        (answer-call call (assoc-ref result 'text) (not (equal? (assoc-ref result 'status) "ok")))))
    result))

(define (run-handler call)
  (let ((tool (agent-tool-of call))
        (args (call-args call)))
    (when (assoc-ref tool 'checked) (check-args call args))
    (parameterize ((call-being-answered (assoc-ref call 'id)))
      ((assoc-ref tool 'handler) call args))))

;; A null may stand for an argument that is left out, or be what the schema asks for.
(define (check-args call args)
  (let* ((schema (assoc-ref (tool-spec (assoc-ref call 'name)) 'schema))
         (errors (schema-errors schema (json-emit args))))
    (when (and (pair? errors) (pair? (schema-errors schema (assoc-ref call 'args))))
      (raise-error 'usage
                   (concat "Bad arguments, so nothing was done: " (string-join errors "; "))))))

(define (result-of call thunk)
  (guard (failure (#t (call-result call "error" (failure-text failure))))
    (as-result call (thunk))))

(define (as-result call value)
  (cond ((and (list? value) (every pair? value) (assq 'status value) (assq 'text value))
         (as-record (cons* (assq 'id call) (assq 'name call) value) '(exit diff)))
        (else (call-result call "ok" (if (eq? value (if #f #f)) "done" (concat value))))))

;; A mistake in a hook or a handler ends no turn, so this is where the user can learn its line.
(define (failure-text failure)
  (let ((place (and (memq (error-kind failure) '(error type range record)) (error-place failure))))
    (when place (note-mistake! failure))  ; for `nodwyn check`
    (concat (if place (concat place ": ") "") (error-text failure))))

(define (call-result call status content)
  (as-record `(,(assq 'id call) ,(assq 'name call) (status . ,status) (text . ,content)
               (exit . #f) (diff . #f))))
