;;; Code as action: the model's one tool runs Scheme, so that one round can loop over many files.
;;; The code can also ask a model, as a recursive language model does, and it runs in a sandbox that
;;; has nothing but the standard procedures and the names given here.

(define code-environment #f)

(define (run-tool name args)            ; through the user's hooks, as if the model had called it
  (let ((result (use-tool name args)))
    (if (result-failed? result) (error (assoc-ref result 'text)) (assoc-ref result 'text))))

(define (ask-llm prompt)
  (sub-agent "Answer briefly." prompt '() "llm"))

(define-agent-tool "run-scheme"
  (string-append
   "Run R7RS Scheme, and get what it displays and its last value. Definitions last for the task. "
   "(tool \"fs-read\" '((path . \"a.py\"))) gives a tool's result; (tools) describes them. "
   "(llm \"prompt\") asks a model. `task` is the task's whole text. There are also string-lines, "
   "string-split, string-join, regexp-search, json-parse and SRFI 1.")
  '(("code" "string" "One or more forms"))
  (lambda (call args)
    (let* ((code (assoc-ref args 'code))
           (value #f)
           (output (with-output-to-string
                    (lambda () (set! value (eval-string code code-environment))))))
      (concat output (if (eq? value (if #f #f)) "" value))))
  '((hidden . #t) (serial . #t)))

(define (agent-turn request)
  (set! code-environment
        (sandbox-environment `((tool . ,run-tool)
                               (tools . ,(lambda () (map tool-spec (tool-names))))
                               (llm . ,ask-llm)
                               (task . ,(task-brief request)))))
  (run-rounds "control" '((tools "run-scheme"))))
