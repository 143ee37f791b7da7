;;; --strategy todo: the model keeps a list of its steps, which you see as it changes. The list is
;;; stored in the log, so it outlasts a compaction, a resume and a fork.

(define todo-schema
  "{\"type\": \"object\", \"required\": [\"items\"], \"properties\": {
     \"items\": {\"type\": \"array\", \"items\": {
       \"type\": \"object\", \"required\": [\"text\", \"status\"], \"properties\": {
         \"text\": {\"type\": \"string\"},
         \"status\": {\"type\": \"string\", \"enum\": [\"pending\", \"doing\", \"done\"]}}}}}}")

(define (todo-line item)
  (concat (match (assoc-ref item 'status) ("done" "[x] ") ("doing" "[>] ") (_ "[ ] "))
          (assoc-ref item 'text)))

(define-agent-tool "todo"
  "Replace your list of steps. Use it for work of three steps or more, and keep it up to date."
  todo-schema
  (lambda (call args)
    (let* ((items (assoc-ref args 'items))
           (lines (string-join (map todo-line (vector->list items)) "\n")))
      (log-note (concat "To do:\n" lines) `((todo . ,lines) (items . ,items)))
      "Saved."))
  '((serial . #t)))

(define (saved-todo)
  (any (lambda (note) (assoc-ref (assoc-ref note 'data '()) 'todo))
       (reverse (session-events (session-id) '("note")))))

(add-hook! 'after-compact
  (lambda (note)
    (let ((lines (and (not (assoc-ref (context-info) 'helper)) (saved-todo))))
      (when lines (nudge "Your todo list:\n" lines)))))

(define-command "todo" "show the model's list of steps"
  (lambda (argument) (or (saved-todo) "There is no list yet.")))
