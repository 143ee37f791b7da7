;;; --strategy review: the model labelled `reviewer` reads the finished work, and can send it
;;; back. It sees the task and the author's answer, and can read the project but not change it.

(define review-limit 3)

(define reviewer-prompt
  (string-append
   "You review a coding agent's work. Read the code; do not trust its report. "
   "If the task is done, and done right, reply with the one word APPROVED. "
   "If not, list what must change, with file and line."))

;; It opens with the word, bold or not: "NOT APPROVED" and "UNAPPROVED" do not count.
(define (review-approves? verdict)
  (string-prefix? "APPROVED" (string-trim (string-replace verdict "*" ""))))

;; The reviewer's objections, or #f. A reviewer that is down does not hold the work back.
(define (review-objections request answer)
  (guard (failure ((model-failure? failure)
                   (log-note (concat "The work goes unreviewed: " (error-text failure)))
                   #f))
    (let* ((brief (concat "The task:\n" (task-brief request) "\n\nThe agent's report:\n" answer))
           (verdict (sub-agent reviewer-prompt brief '("fs-read" "fs-search") "reviewer"
                               `((model . ,(model-for "reviewer"))))))
      (log-note (concat "The reviewer says: " verdict))
      (and (not (review-approves? verdict)) verdict))))

(define (agent-turn request)
  (let revise ((reviews 0))
    (let* ((answer (run-rounds "control"))
           (objections (and (< reviews review-limit) (review-objections request answer))))
      (cond (objections
             (nudge "A reviewer sent your work back:\n" objections)
             (revise (+ reviews 1)))
            (else answer)))))
