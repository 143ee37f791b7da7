;;; Sub-agents, and tools that Scheme answers.

;;> How many rounds a sub-agent works before it is asked to wrap up.
(define sub-agent-rounds 30)

;;> How deep sub-agents may nest.
(define sub-agent-depth 4)

;;> How many of one reply's agent-tool calls run at once.
(define side-by-side-limit 8)

(define current-depth (make-parameter 0))

;;> `(sub-agent system task tools [name [options]])` have a helper do TASK in a context of its
;;> own, and return its answer. It sees only SYSTEM and TASK, and can run only TOOLS, a list of
;;> names. Options: `(model . "NAME")`, `(rounds . N)`, `(effort . "E")`. A helper that is out
;;> of rounds or stuck is asked to wrap up. An error folds its context and is raised unchanged.
(define (sub-agent system task tools . rest)
  (let* ((name (optional-arg rest 0 "sub-agent"))
         (options (optional-arg rest 1 '()))
         (model (or (assoc-ref options 'model) "control"))
         (rounds (or (assoc-ref options 'rounds) sub-agent-rounds))
         (turn-options (remove (lambda (option) (memq (car option) '(model rounds))) options)))
    (when (or (not (list? (or tools '()))) (pair? name))
      (raise-error 'usage (concat "sub-agent takes a prompt, a task, a list of tools such as "
                                  "'(\"fs-read\"), a name, and then options")))
    (when (>= (current-depth) sub-agent-depth)
      (raise-error 'refused (concat "sub-agents nest at most " sub-agent-depth " deep")))
    (parameterize ((current-depth (+ (current-depth) 1)))
      (with-folded-context (system name)
        (add-message task)
        (guard (stuck ((eq? (error-kind stuck) 'stuck)
                       (log-note (concat name " is wrapping up: " (error-text stuck) "."))
                       (nudge "Stop here. Report what you found and did, and what is left.")
                       (ask-for-text model turn-options)))
          (run-rounds model
                      (alist-cons 'tools (and (pair? tools) tools) turn-options)
                      (lambda (progress)
                        (and (>= (assoc-ref progress 'rounds) rounds)
                             (concat "it has used its " rounds " rounds")))))))))

;;; Agent tools

(define agent-tools '())

;;> `(define-agent-tool name doc params handler [options])` offer the model a tool that
;;> `(HANDLER call args)` answers with a string. ARGS is an alist with symbol keys. Each of
;;> PARAMS is `("name" "type" "doc")`, with `optional` after it if it may be left out. An error
;;> in HANDLER becomes the call's result. Options: `(hidden . #t)` offers the tool only where
;;> `tools` names it; `(when . THUNK)` only if THUNK is true as the session opens.
(define (define-agent-tool name doc params handler . rest)
  (unless (and (string? name) (string? doc) (list? params) (every param? params)
               (procedure? handler))
    (raise-error 'usage
                 (concat "define-agent-tool takes a name, a description, a list such as "
                         "((\"question\" \"string\" \"What to find out\")), and a procedure")))
  (set! agent-tools
        (append (alist-delete name agent-tools)
                `((,name (doc . ,doc) (params . ,params) (handler . ,handler)
                         ,@(optional-arg rest 0 '()))))))

(define param-types
  `(("string" . ,string?) ("integer" . ,exact-integer?) ("number" . ,number?)
    ("boolean" . ,boolean?) ("array" . ,vector?) ("object" . ,list?)))

(define (param? param)
  (and (list? param) (<= 3 (length param) 4) (every string? (take param 3))
       (assoc (second param) param-types)))

;;> The agent tools to offer. The host asks when it fixes the session's tool list.
(define (agent-tool-specs)
  (filter-map (lambda (tool)
                (let ((offered? (assoc-ref (cdr tool) 'when)))
                  (and (or (not offered?) (offered?))
                       (alist-cons 'name (car tool)
                                   (map (lambda (key) (cons key (assoc-ref (cdr tool) key)))
                                        '(doc params hidden))))))
              agent-tools))

;; A call to a tool that was not offered goes to `run-tools`, which refuses it.
(define (agent-tool-of call)
  (let ((tool (assoc (assoc-ref call 'name) agent-tools)))
    (and tool (assoc-ref call 'offered) (cdr tool))))

;;> The arguments of CALL, as an alist with symbol keys. Raises an error if they are not a
;;> JSON object.
(define (call-args call)
  (let* ((json (assoc-ref call 'args))
         (args (if (string-blank? json) '() (guard (bad (#t #f)) (json-parse json)))))
    (unless (list? args)
      (raise-error 'usage "the arguments must be one JSON object"))
    (remove (lambda (arg) (eq? (cdr arg) 'null)) args)))

(define (checked-args call params)
  (let ((args (call-args call)))
    (for-each (lambda (param)
                (let ((arg (assq (string->symbol (first param)) args))
                      (fits? (cdr (assoc (second param) param-types))))
                  (unless (if arg (fits? (cdr arg)) (optional-arg param 3 #f))
                    (raise-error 'usage
                                 (concat "give `" (first param) "` as a JSON " (second param))))))
              params)
    args))

;;; Running calls

;;> Give each of CALLS its result, in order, and return the results: alists of `id`, `name`,
;;> `status` and `text`. Agent tools are answered by their handlers, side by side where their
;;> calls are next to each other, and the rest by `run-tools`. The tool hooks run here.
(define (run-calls calls)
  (if (null? calls)
      '()
      (let* ((together (take-up-to (take-while agent-tool-of calls) side-by-side-limit))
             (results (if (null? together)
                          (list (run-built-in (car calls)))
                          (run-side-by-side together))))
        (for-each (lambda (call result) (run-hook 'after-tool call result)) calls results)
        (append results (run-calls (drop calls (length results)))))))

;; A redefined `run-calls` need not expect an empty list, nor return the results.
(define (run-calls-of reply)
  (let ((results (and (pair? (reply-calls reply)) (run-calls (reply-calls reply)))))
    (if (list? results) (filter list? results) '())))

(define (run-built-in call)
  (or (hook-refusal call) (car (run-tools (list call)))))

;; The hooks run first and in order, so that their questions and state never interleave. Even a
;; lone call gets a branch, which folds any context that its handler leaves open.
(define (run-side-by-side calls)
  (apply parallel (map-in-order (lambda (call)
                                  (let ((refused (hook-refusal call)))
                                    (lambda () (or refused (run-agent-tool call)))))
                                calls)))

;; If a hook objects, skip CALL and return its result. A hook that breaks objects too.
(define (hook-refusal call)
  (and (hooked? 'before-tool)
       (guard (objection (#t (skip-tools (list call) (failure-text objection))
                             (call-result call "skipped" (failure-text objection))))
         (run-hook 'before-tool call)
         #f)))

(define (run-agent-tool call)
  (let ((result (guard (failure (#t (call-result call "error" (failure-text failure))))
                  (call-result call "ok" (run-handler (agent-tool-of call) call)))))
    (guard (already ((eq? (error-kind already) 'usage))) ; the handler answered the call itself
      (answer-call call (assoc-ref result 'text) (result-failed? result)))
    result))

(define (run-handler tool call)
  (let ((value ((assoc-ref tool 'handler) call (checked-args call (assoc-ref tool 'params)))))
    (if (eq? value (if #f #f)) "done" (concat value))))

;; A mistake in a hook or a handler ends no turn, so this is where the user can learn its line.
(define (failure-text failure)
  (let ((place (and (memq (error-kind failure) '(error type range)) (error-place failure))))
    (concat (if place (concat place ": ") "") (error-text failure))))

(define (call-result call status content)
  (list (assq 'id call) (assq 'name call) (cons 'status status) (cons 'text content)))
