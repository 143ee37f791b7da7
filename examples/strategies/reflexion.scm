;;; Reflexion: when the tests fail after a try, the model writes down what it should have known, and
;;; tries again. The lessons are kept in a file of the project, and later sessions start with them.

(define test-command "make test")
(define lessons-file ".agents/lessons.md")
(define trial-limit 3)

(define-around (full-system-prompt inner)
  (let ((lessons (project-read lessons-file)))
    (if lessons (concat (inner) "\n\nLessons from earlier failures:\n" lessons) (inner))))

;; A copy of the conversation sees the whole try, hits the prompt cache, and leaves no trace.
(define (reflect failure)
  (with-folded-context (#f "reflection" '((inherit . #t)))
    (ask-for-report "control" '()
                    (concat "The tests fail:\n" failure "\n\nSay in one sentence what you should "
                            "do differently in this project next time."))))

(define (keep-lesson lesson)
  (let ((lessons (concat (or (project-read lessons-file) "") "- " lesson "\n")))
    (use-tool "fs-write" `((path . ,lessons-file) (content . ,lessons)))))

(define trials 0)
(add-hook! 'before-turn (lambda (request) (set! trials 0)))

(add-hook! 'before-answer
  (lambda (request answer)
    (set! trials (+ trials 1))
    (let* ((tests (call-tool "shell-exec" `((command . ,test-command))))
           (exit (assoc-ref tests 'exit)))    ; #f if the command did not run
      (when (and exit (not (zero? exit)))
        (let ((lesson (reflect (assoc-ref tests 'text))))
          (keep-lesson lesson)
          (if (< trials trial-limit)
              (refuse (concat "The tests fail:\n" (assoc-ref tests 'text) "\nYour lesson: " lesson))
              (log-note (concat "The tests still fail after " trials " tries."))))))))
