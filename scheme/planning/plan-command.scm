;;; /plan: the model reads the code while the project is read-only, and writes a plan. The user
;;; accepts it, edits it, or says what to change.

;;> What the model is told on /plan.
(define planning-instructions
  (string-append
   "Plan this task; do not do it yet. The project is read-only for now. Read the code that it "
   "touches, then answer with a short numbered plan: what to change in which files, and how to "
   "check it. Name any choice that is the user's to make."))

;;> Call THUNK while the project is read-only, and return its value.
(define (call-read-only thunk)
  (hold-read-only #t)
  (call-then thunk (lambda () (hold-read-only #f))))

;; The planning stays in the conversation, so that the work need not read the same files again.
(define (plan-with-user task)
  (define (draft) (call-read-only (lambda () (run-rounds "control"))))
  (define (redraft plan objection)
    (nudge "A judge sent the plan back. Write all of it again.\n" objection)
    (draft))
  (add-message task "task")
  (nudge planning-instructions)
  (let ask ((plan (judged-plan task (draft) redraft)))
    (let* ((verdict (ask-about-plan plan))
           (words (assoc-ref verdict 'text)))
      (cond ((assoc-ref verdict 'accepted)
             (nudge "The user has accepted a plan, and you may now change the project.")
             (add-plan (or words plan))
             (run-task task))
            (words
             (add-message words "steering")
             (nudge "Write the whole plan again, with that change. The project is still read-only.")
             (ask (draft)))
            (else
             (nudge "The user has not accepted that plan. Carry it out only if they say so.")
             (concat (if (assoc-ref verdict 'asked) "" (concat plan "\n\n"))
                     "The plan was not approved, so nothing was done."))))))

(define-command "plan" "read the code and plan a task, and start on it once you accept the plan"
  (lambda (task)
    (when (string-blank? task) (raise-error 'usage "say what to plan: /plan TASK"))
    (plan-with-user task)))
