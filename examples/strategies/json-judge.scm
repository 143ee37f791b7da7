;;; A judge that answers in JSON. Three samples vote on whether the work does the task, and the
;;; agent is sent back once if most say no. The model labelled `judge` is asked.

(define verdict-schema
  "{\"type\": \"object\", \"required\": [\"reason\", \"done\"], \"additionalProperties\": false,
    \"properties\": {\"reason\": {\"type\": \"string\"}, \"done\": {\"type\": \"boolean\"}}}")

;; One verdict as an alist, or #f. A server may ignore the schema, so the reply is checked.
(define (judge-once brief seed)
  (let ((text (sub-agent (concat "Is the task done? Answer in JSON: " verdict-schema)
                         brief '() "judge"
                         `((model . ,(model-for "judge")) (schema . ,verdict-schema)
                           (temperature . 0.8) (seed . ,seed) (max-output . 500)))))
    (and (null? (schema-errors verdict-schema text)) (json-parse text))))

(define judged? #f)
(add-hook! 'before-turn (lambda (request) (set! judged? #f)))

(add-hook! 'before-answer
  (lambda (request answer)
    (unless judged?
      (set! judged? #t)
      (let* ((brief (work-brief request answer (model-for "judge")))
             (samples (map (lambda (seed) (lambda () (judge-once brief seed))) '(1 2 3)))
             (verdicts (filter values (apply parallel samples)))
             (against (remove (lambda (verdict) (assoc-ref verdict 'done)) verdicts)))
        (log-note (concat (length against) " of " (length verdicts) " verdicts are against."))
        (when (> (length against) (/ (length verdicts) 2))
          (refuse (concat "A judge says that the task is not done: "
                          (assoc-ref (car against) 'reason))))))))
