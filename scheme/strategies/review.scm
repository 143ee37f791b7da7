;;; --strategy review: the model labelled `reviewer` reads the finished work, and can send it
;;; back. It is given the task, the author's answer and the diff, and can read the project.

(define review-limit 3)

(define reviewer-prompt
  (string-append
   "You review a coding agent's work. Read the diff and the code; do not trust its report. "
   "If the task is done, and done right, reply with the one word APPROVED. "
   "If not, list what must change, with file and line."))

;; It opens with the word, bold or not: "NOT APPROVED" and "UNAPPROVED" do not count.
(define (review-approves? verdict)
  (string-prefix? "APPROVED" (string-trim (string-replace verdict "*" ""))))

(define (review-verdict request answer)
  (let ((model (model-for "reviewer")))
    (sub-agent reviewer-prompt (work-brief request answer model) '("fs-read" "fs-search")
               "reviewer" `((model . ,model)))))

(define reviews-done 0)
(add-hook! 'before-turn (lambda (request) (set! reviews-done 0)))

(add-hook! 'before-answer
  (lambda (request answer)
    (when (< reviews-done review-limit)
      (set! reviews-done (+ reviews-done 1))
      ;; A reviewer that is down does not hold the work back.
      (guard (failure ((model-failure? failure)
                       (log-note (concat "The work goes unreviewed: " (error-text failure)))))
        (let ((verdict (review-verdict request answer)))
          (log-note (concat "The reviewer says: " verdict))
          (unless (review-approves? verdict)
            (refuse (concat "A reviewer sent your work back:\n" verdict))))))))
