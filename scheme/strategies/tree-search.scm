;;; --strategy tree-search: search depth first for changes that make the --until command pass.
;;; A step that changes how it fails is built on. A dead end is taken back, and another way tried.

(define search-width 2)
(define search-depth 3)

;; Each step sees the conversation, and what is tried in it leaves no trace there.
(define (search-step failure dead-ends)
  (sub-agent #f
             (concat "Do the task above. For now, `" (session-until) "` fails:\n" failure
                     (if (null? dead-ends) "" "\n\nUndone dead ends; try another way:\n")
                     (string-join (reverse dead-ends) "\n---\n"))
             #t "search step" '((inherit . #t))))

;; The reports of the steps that lead from here to a pass; or #f, with the files as they were.
(define (search-from failure depth)
  (let ((here (checkpoint)))
    (let try ((dead-ends '()))
      (and (< (length dead-ends) search-width)
           (let* ((report (search-step failure dead-ends))
                  (diff (changes here))
                  (check (check-until))
                  (output (assoc-ref check 'output))
                  (rest (cond ((assoc-ref check 'passed) '())
                              ((or (= depth 1) (string-null? diff) (equal? output failure)) #f)
                              (else (search-from output (- depth 1))))))
             (cond (rest (cons report rest))
                   (else (log-note "That was a dead end; going back.")
                         (restore-checkpoint here)
                         (try (cons (string-clip (concat report "\n" diff) 4000) dead-ends)))))))))

(define (agent-turn request)
  (let ((check (if (session-until) (check-until) '((passed . #t)))))
    (match (or (assoc-ref check 'passed) (search-from (assoc-ref check 'output) search-depth))
      (#t (log-note "No --until command fails, so there is nothing to search for.")
          (run-rounds "control"))
      (#f (raise-error 'stuck "no path passed, and the files are as they were"))
      (reports (nudge "The task was done in these steps:\n" (string-join reports "\n\n"))
               (string-join reports "\n\n")))))
