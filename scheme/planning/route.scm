;;; Routing: plan on the conversation's model, work on a cheaper one, and escalate if the work
;;; diverges. The policy is three small procedures, there to be redefined.

;;> The model that carries out PLAN for REQUEST: the first that is labelled `worker`.
(define (route-rule request plan)
  (model-for "worker"))

;;> A reason to take the work away from its model, or #f. `no-progress` describes PROGRESS.
(define (diverged? progress)
  (cond ((>= (assoc-ref progress 'failures) 3) "its tools failed in three rounds in a row")
        ((>= (assoc-ref progress 'repeats) 2) "it is repeating itself")
        ((>= (assoc-ref progress 'rounds) 40) "it has not finished in 40 rounds")
        (else #f)))

;;> The model to escalate to, or #f: the first labelled `strong` that is not among TRIED.
(define (stronger-model tried)
  (find (lambda (name) (not (member name tried))) (model-names "strong")))

;; Limit on escalations in `route`: the last model is left to finish.
;;> How many times `route` may escalate in one task.
(define escalation-limit 2)

;;> Plan REQUEST, then have the model that `route-rule` picks carry it out. That model sees only
;;> the task, the text files attached to it, and the plan. If it diverges or fails, a stronger
;;> one takes over where it stopped. Afterwards the work is part of the conversation.
(define (route request)
  (let* ((attachments (task-attachments request))
         (planned (plan-gate request))
         (plan (if (string? planned) planned ""))
         (model (route-rule request plan)))
    (log-note (concat "Routing the task to " model "."
                      (if (any (lambda (record) (assoc-ref record 'image))
                               (attachment-records request))
                          " It is not shown the images."
                          ""))
              `((route . ,model)))
    (with-narrowed-context (#f "route")
      (for-each (lambda (text) (add-message text "attachment")) attachments)
      (add-message request "task")
      (unless (string-blank? plan) (add-plan plan))
      (work-or-escalate model '()))))

(define (work-or-escalate model earlier)
  (let* ((tried (cons model earlier))
         (stronger (and (< (length earlier) escalation-limit) (stronger-model tried))))
    (if (not stronger)
        (run-rounds model)
        (guard (trouble ((or (eq? (error-kind trouble) 'stuck) (model-failure? trouble))
                         (log-note (concat "Escalating from " model " to " stronger ": "
                                           (error-text trouble) ".")
                                   `((route . ,stronger) (from . ,model)))
                         (nudge "You are taking over from another model: " (error-text trouble)
                                ". Check its work, then finish the task.")
                         (work-or-escalate stronger tried)))
          (run-rounds model '() diverged?)))))
