;;; --strategy best-of-n: several helpers study the task side by side, each proposing a change.
;;; They can only read, so they cannot get in each other's way. The conversation's model then
;;; picks the best proposal and carries it out.

(define candidate-count 3)

(define proposer-prompt
  (string-append
   "Study the project and propose how to do the task. You cannot change anything. "
   "Give the exact edits, why they are right, and how to check them."))

;; The models labelled `candidate` take turns; with none, the conversation's model does it all.
(define (candidate-model number)
  (let ((names (model-names "candidate")))
    (if (null? names) "control" (list-ref names (modulo number (length names))))))

;; One proposal, or #f. A failure that escaped would cancel the other branches.
(define (candidate-proposal brief number)
  (guard (failure ((model-failure? failure)
                   (log-note (concat "Candidate " (+ number 1) " failed: " (error-text failure)))
                   #f))
    (sub-agent proposer-prompt brief '("fs-read" "fs-search")
               (concat "candidate " (+ number 1))
               `((model . ,(candidate-model number))))))

(define (agent-turn request)
  (let* ((brief (task-brief request))
         (branches (map (lambda (number) (lambda () (candidate-proposal brief number)))
                        (iota candidate-count)))
         (proposals (filter string? (apply parallel branches))))
    (when (pair? proposals)
      (nudge "Helpers made these proposals. Pick the best, say why, and carry it out.\n\n"
             (string-join proposals "\n\n---\n\n")))
    (run-rounds "control")))
