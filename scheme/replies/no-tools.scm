;;; A model whose server refuses tools is told of them in a message, writes its calls as text, and
;;; gets their results as messages. Such calls pass the same hooks and approvals as any other.

;;> Are MODEL's tools described in a message, and its calls read from its text? They are once its
;;> server has refused tools.
(define (calls-in-text? model)
  (and (pair? models-without-tools) (member (model-identity model) models-without-tools) #t))

(define models-without-tools '())

(define (model-identity model)
  (let ((info (model-info model)))
    (list (assoc-ref info 'host) (assoc-ref info 'model))))

;;> The message that tells such a model of the tools NAMES, and how to call them.
(define (describe-tools names)
  (define (describe name)
    (let ((spec (tool-spec name)))
      (concat name ": " (assoc-ref spec 'description) "\nArguments: " (assoc-ref spec 'schema))))
  (concat "You have these tools:\n\n" (string-join (map describe names) "\n\n")
          "\n\nTo call one, end your reply with a line like this, and wait for the result:\n"
          "<tool_call>{\"name\": \"NAME\", \"arguments\": {...}}</tool_call>\n"
          "A reply with no call is your final answer."))

;; Like `model-turn`, but it copes with a server that refuses tools. After any other FAILURE it
;; asks again if `(RECOVERED? failure)`. One guard does both, since each copies the stack.
(define (ask-model model options recovered?)
  (let ((in-text? (calls-in-text? model)))
    (guard (failure ((and (eq? (error-kind failure) 'no-tools) (not in-text?))
                     (log-note (concat "The server refuses tools, so the model will call them in "
                                       "text. " small-model-advice "."))
                     (set! models-without-tools (cons (model-identity model) models-without-tools))
                     (unless (calls-in-text? model) (raise failure))
                     (ask-model model options recovered?))
                    ((and recovered? (recovered? failure))
                     (ask-model model options #f)))
      (if in-text? (ask-with-tools-in-text model options) (model-turn model options)))))

(define (ask-with-tools-in-text model options)
  (let ((names (offered-names options)))
    (when (pair? names) (add-message-once (concat nudge-mark (describe-tools names)) "tools"))
    (model-turn model (cons '(tools . #f) (alist-delete 'tool-choice options)))))

;;> The names of the tools that `run-rounds` is offering.
(define (current-tools) (offered-names (current-options)))

(define (offered-names options)
  (let ((tools (assoc-ref options 'tools #t)))
    (if (eq? tools #t) (tool-names) (or tools '()))))

(define text-calls-made 0)

;; A call that is in no reply's list of calls has no id. `run-calls` takes it all the same. Its key
;; ties a person's yes to this one call.
(define (text-call name json)
  (set! text-calls-made (+ text-calls-made 1))
  (let ((key (concat "text-" text-calls-made)))
    (as-record `((id . #f) (name . ,name) (args . ,json)
                 (offered . ,(and (member name (current-tools)) #t)) (key . ,key)))))
