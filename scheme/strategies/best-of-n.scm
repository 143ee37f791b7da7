;;; --strategy best-of-n: helpers do the task side by side, each in its own copy of the project.
;;; Of those that pass --until, the conversation's model picks one, and only its changes are kept.
;;; Models labelled `candidate` take turns, and see only the task. With none, that model does all.

(define candidate-count 3)

(define (candidate-work request number name)
  (match (model-names "candidate")
    (() (sub-agent #f "Do the task above." #t name '((inherit . #t))))
    (models (sub-agent #f (task-brief request) #t name
                       `((model . ,(list-ref models (modulo number (length models)))))))))

;; One attempt as an alist, or #f. A failure that escaped would cancel the other branches.
(define (candidate-attempt request number)
  (let ((name (concat "candidate " (+ number 1)))
        (workspace (new-workspace)))
    (guard (failure ((model-failure? failure)
                     (log-note (concat name " failed: " (error-text failure)))
                     #f))
      (with-workspace workspace
        (lambda ()
          `((name . ,name) (workspace . ,workspace)
            (report . ,(candidate-work request number name))
            (diff . ,(changes))
            (passed . ,(until-passes? name))))))))

(define (describe-attempt one) (concat (assoc-ref one 'report) "\n" (assoc-ref one 'diff)))

(define (agent-turn request)
  (let* ((branch (lambda (number) (lambda () (candidate-attempt request number))))
         (attempts (filter values (apply parallel (map branch (iota candidate-count)))))
         (passed (filter (lambda (attempt) (assoc-ref attempt 'passed)) attempts)))
    (when (null? attempts) (raise-error 'stuck "every candidate failed"))
    (let ((best (choose-best (task-brief request) (if (null? passed) attempts passed)
                             describe-attempt)))
      (keep-workspace (assoc-ref best 'workspace))
      (log-note (concat "Kept " (assoc-ref best 'name) "."))
      (nudge "A helper did this task, and reports:\n" (assoc-ref best 'report))
      (assoc-ref best 'report))))
