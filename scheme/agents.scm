;;; Sub-agents.

;; Limit on a sub-agent's rounds: it is asked to wrap up.
;;> How many rounds a sub-agent works before it is asked to wrap up.
(define sub-agent-rounds 30)

;; Limit on the nesting of sub-agents: the call gets an error as its result.
;;> How deep sub-agents may nest.
(define sub-agent-depth 4)

(define current-depth (make-parameter 0))

(define sub-agent-options '(model rounds inherit))
(define request-options
  '(effort temperature seed stop max-output tool-choice schema headroom fit retry))

;;> `(sub-agent system task tools [name [options]])` have a helper do TASK in a context of its
;;> own, and return its answer. It sees only SYSTEM and TASK, and can run only TOOLS: a list of
;;> names, or #t for all. Options: `(model . "NAME")`, `(rounds . N)`, `(inherit . #t)` to have it
;;> see the current context too, and those of `model-turn`. A helper that is out of rounds or stuck
;;> is asked to wrap up. An error folds its context and is raised unchanged.
(define (sub-agent system task tools . rest)
  (when (or (not (or (list? tools) (boolean? tools))) (pair? (optional-arg rest 0 #f)))
    (raise-error 'usage (concat "sub-agent takes a prompt, a task, a list of tools such as "
                                "'(\"fs-read\"), a name, and then options")))
  (when (>= (current-depth) sub-agent-depth)
    (raise-error 'refused (concat "sub-agents nest at most " sub-agent-depth " deep")))
  (let* ((name (optional-arg rest 0 "sub-agent"))
         (options (checked-options "sub-agent" (optional-arg rest 1 '())
                                   (append sub-agent-options request-options)))
         (model (or (assoc-ref options 'model) "control"))
         (rounds (or (assoc-ref options 'rounds) sub-agent-rounds))
         (turn-options (alist-cons 'tools (if (list? tools) (remove removed-tool? tools) tools)
                                   (select-options request-options options))))
    (parameterize ((current-depth (+ (current-depth) 1)))
      (with-folded-context (system name (select-options '(inherit) options))
        (add-message task "task")
        (guard (stuck ((eq? (error-kind stuck) 'stuck)
                       (log-note (concat name " is wrapping up: " (error-text stuck) "."))
                       (ask-for-report model (alist-delete 'tool-choice turn-options)
                                       wrap-up-prompt)))
          (run-rounds model turn-options
                      (lambda (progress)
                        (and (>= (assoc-ref progress 'rounds) rounds)
                             (concat "it has used its " rounds " rounds")))))))))

(define wrap-up-prompt
  "Stop here, and call no more tools. Report what you found and did, and what is left.")

;;> Have the conversation's model choose the best of ITEMS for the task BRIEF, and return that item.
;;> It is shown `(DESCRIBE item)` for each. A lone item, or an unclear choice, gives the first.
(define (choose-best brief items describe)
  (define (shown item number)
    (concat "\n\n# Attempt " number "\n"
            (string-clip (describe item) (share-in-bytes (/ 1 2 (length items)) "control"))))
  (let* ((choice (if (null? (cdr items))
                     "1"
                     (sub-agent "Which attempt does the task best? Reply with its number alone."
                                (apply concat brief (map shown items (iota (length items) 1)))
                                '() "chooser")))
         (number (regexp-search "[1-9][0-9]*" choice)))
    (optional-arg items (if number (- (string->number (car number)) 1) 0) (car items))))
