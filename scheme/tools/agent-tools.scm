;;; Tools that Scheme answers: new ones, and ones that stand in front of another.

;; Each is (name . thunk). The thunk gives the tool as an alist, or #f, when the session opens,
;; which is the first time that the built-in tools are known.
(define agent-tools '())
(define offered-agent-tools '())

(define (declare-tool! name thunk)
  (set! agent-tools (append (alist-delete name agent-tools) (list (cons name thunk)))))

;;> `(define-agent-tool name doc params handler [options])` offer the model a tool that
;;> `(HANDLER call args)` answers, with a string or with what `call-tool` gave. ARGS is an alist
;;> with symbol keys, already checked against PARAMS. PARAMS is a JSON Schema, as text, or a list of
;;> `("name" "type" "doc")`, with `optional` last in those that may be left out. An error in HANDLER
;;> becomes the call's result. Options: `(hidden . #t)` offers the tool only where `tools` names
;;> it; `(when . THUNK)` only if THUNK is true as the session opens; `(serial . #t)` keeps its calls
;;> from running side by side.
(define (define-agent-tool name doc params handler . rest)
  (let ((options (checked-options "define-agent-tool" (optional-arg rest 0 '())
                                  '(hidden when serial))))
    (unless (and (string? name) (string? doc) (or (string? params) (list? params))
                 (procedure? handler) (procedure-takes? handler 2))
      (raise-error 'usage (concat "define-agent-tool takes a name, a description, "
                                  "the parameters, and (lambda (call args) ...)")))
    (if (string? params) (schema-errors params "{}") (for-each check-param params))
    (declare-tool! name
      (lambda ()
        (and ((assoc-ref options 'when (lambda () #t)))
             `((doc . ,doc) (params . ,params) (handler . ,handler) (checked . #t) ,@options))))))

(define (check-param param)
  (match param
    (((? string?) (or "string" "integer" "number" "boolean" "array" "object") (? string?)
      . (or () ('optional) ((? boolean?))))
     #t)
    (_ (raise-error 'usage
                    (concat "define-agent-tool: write a parameter as (\"question\" \"string\" "
                            "\"What to find out\"), with `optional` last if it is, not as " param
                            ". For an enum or nesting, give a JSON Schema as text")))))

;;> `(wrap-tool! name wrapper [options])` stand `(WRAPPER inner call args)` in front of the tool
;;> NAME, which is built in, an MCP tool or an agent tool. `(INNER args)` runs that tool and gives
;;> its result, and WRAPPER answers as a handler does. With #f for WRAPPER, only OPTIONS apply.
;;> The tool keeps its description and schema, unless `(doc . TEXT)` or `(schema . TEXT)` gives
;;> another. Either may be a procedure from the old text to the new.
(define (wrap-tool! name wrapper . rest)
  (let ((options (checked-options "wrap-tool!" (optional-arg rest 0 '()) '(doc schema)))
        (inner-tool (assoc-ref agent-tools name (lambda () (built-in-as-agent-tool name)))))
    (define (changed key old)
      (let ((change (assoc-ref options key old)))
        (if (procedure? change) (change old) change)))
    (define (wrapped tool)
      (define (handler call args)
        (define (inner args) (as-result call ((assoc-ref tool 'handler) call args)))
        (if wrapper (wrapper inner call args) (inner args)))
      `((doc . ,(changed 'doc (assoc-ref tool 'doc)))
        (params . ,(changed 'schema (assoc-ref tool 'params)))
        (handler . ,handler)
        ,@(if (assq 'schema options) '((checked . #t)) '())
        ,@(select-options '(hidden serial checked) tool)))
    (unless (and (string? name) (or (not wrapper) (procedure-takes? wrapper 3)))
      (raise-error 'usage "wrap-tool! takes a tool's name, then (lambda (inner call args) ...)"))
    (declare-tool! name
      (lambda ()
        (let ((tool (inner-tool)))
          (and tool (if (assq 'removed tool) tool (wrapped tool))))))))

;; A built-in tool checks its own arguments, and its calls keep their order.
(define (built-in-as-agent-tool name)
  (let ((spec (built-in-tool name)))
    (unless spec (log-note (concat "The strategy changes a tool " name ", but there is none.")))
    (and spec
         `((doc . ,(assoc-ref spec 'description)) (params . ,(assoc-ref spec 'schema))
           (handler . ,(lambda (call args) (call-tool-for-model call name args)))
           (serial . #t)))))

;;> Offer no model the tool NAME, whatever its kind. `call-tool` still reaches a built-in one.
(define (remove-tool! name)
  (let ((tool (assoc-ref agent-tools name (lambda () (built-in-as-agent-tool name)))))
    (declare-tool! name (lambda () (tool) '((removed . #t))))))

;;> The agent tools to offer. The host asks when it fixes the session's tool list.
(define (agent-tool-specs)
  (set! offered-agent-tools
        (filter cdr (map (lambda (tool) (cons (car tool) ((cdr tool)))) agent-tools)))
  (map (lambda (tool)
         (alist-cons 'name (car tool) (select-options '(doc params hidden removed) (cdr tool))))
       offered-agent-tools))

(define (removed-tool? name)
  (and (assoc name agent-tools) (not (tool-spec name))))
