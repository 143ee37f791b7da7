;;; --strategy review: the model labelled `reviewer` reads the finished work, and can send it
;;; back. It sees the task and the author's answer, and can read the project but not change it.

(define review-limit 3)

(define reviewer-prompt
  (string-append
   "You review a coding agent's work. Read the code; do not trust its report. "
   "If the task is done, and done right, reply with the one word APPROVED. "
   "If not, list what must change, with file and line."))

;; The reviewer's objections, or #f. A reviewer that is down does not hold the work back.
(define (review request answer)
  (guard (failure ((model-failure? failure)
                   (log-note (concat "The work goes unreviewed: " (error-text failure)))
                   #f))
    (let ((verdict (sub-agent reviewer-prompt
                              (concat "The task:\n" request "\n\nThe agent's report:\n" answer)
                              '("fs-read" "fs-search")
                              "reviewer"
                              `((model . ,(model-for "reviewer"))))))
      (log-note (concat "The reviewer says: " verdict))
      (and (not (string-contains (string-take (string-trim verdict) 11) "APPROVED"))
           verdict))))

(define (agent-turn request)
  (let revise ((reviews 0))
    (let* ((answer (run-rounds "control"))
           (objections (and (< reviews review-limit) (review request answer))))
      (cond (objections
             (nudge "A reviewer sent your work back:\n" objections)
             (revise (+ reviews 1)))
            (else answer)))))
