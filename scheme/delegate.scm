;;; The `delegate` tool: the model hands work to a model that the user exposed to this task.
;;; Its description names none of them, since the tool list is fixed and their labels are not.

;;> The system prompt of a helper that `delegate` starts.
(define (delegate-prompt)
  (concat (session-system-prompt)
          "\n\nAnother agent has handed you one task, and will see only your final answer."))

;;> The exposed models as they are now, one a line, for the model to choose among.
(define (describe-delegates)
  (if (null? (delegate-models))
      "No model is exposed to this task now. Do the work yourself."
      (string-join (cons "You can delegate to:" (map describe-delegate (delegate-models))) "\n")))

(define (describe-delegate name)
  (guard (failure (#t (concat "- " name ": unavailable: " (error-text failure))))
    (let* ((info (model-info name))
           (labels (assoc-ref info 'labels))
           (description (or (assoc-ref info 'description) "")))
      (concat "- " name ": context " (or (assoc-ref info 'num-ctx) "unknown")
              "; labels: " (if (null? labels) "none" (string-join labels ", "))
              (if (string-blank? description) "" (concat "; " description))))))

;;> Have the exposed model NAME (#f for the first) do TASK, with every tool but `delegate`.
;;> Any other name is refused.
(define (delegate-task task name)
  (let* ((exposed (delegate-models))
         (model (or name (optional-arg exposed 0 "a helper"))))
    (unless (member model exposed)
      (raise-error 'refused (concat model " is not exposed to this task. " (describe-delegates))))
    (guard (failure (#t (log-note (concat "The helper on " model " failed: " (error-text failure)))
                        (raise failure)))
      (sub-agent (delegate-prompt) task (delete "delegate" (tool-names))
                 "delegate" `((model . ,model))))))

(define-agent-tool "delegate"
  (string-append "Hand a task to a helper on another model, which has your other tools but sees "
                 "only the task. Calls in one reply run side by side. "
                 "An empty task lists the models and their labels.")
  '(("task" "string" "All that the helper needs to know")
    ("model" "string" "A name from the list; the first by default" optional))
  (lambda (call args)
    (let ((task (assoc-ref args 'task))
          (model (or (assoc-ref args 'model) "")))
      (if (string-blank? task)
          (describe-delegates)
          (delegate-task task (and (not (string-blank? model)) model)))))
  `((when . ,(lambda () (pair? (delegate-models))))))
