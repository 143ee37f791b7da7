;;; A context's messages. Each has an origin, which `message-records` gives. The library adds these
;;; to the core's: "task", for a task that the user did not type; "plan"; "nudge"; "state", for
;;; the date and the branch; "instructions" and "skill"; and "tools" and "result", for a model that
;;; calls tools in its text.

;;> The texts of the user's and the strategy's messages in the current context, oldest first.
(define (context-messages)
  (assoc-ref (context-info) 'messages))

(define (message-record text origin) `((text . ,text) (origin . ,origin)))
(define (record-text record) (assoc-ref record 'text))
(define (from? record . origins) (member (assoc-ref record 'origin) origins))

;; The records that are worth handing to another context.
(define (lasting-records)
  (remove (lambda (record) (from? record "nudge" "notice" "state" "tools" "result" "instructions"
                                  "plan-mode" "plan-mode-end"))
          (message-records)))

(define (add-message-once text origin)
  (unless (member text (context-messages)) (add-message text origin)))

(define nudge-mark "[nodwyn] ")

;;> Tell the model something about the run, joining PARTS as `concat` does. It is marked as not
;;> being the user's words, and unlike a plain `add-message` it is not kept by a compaction.
(define (nudge . parts)
  (add-message (apply concat nudge-mark parts) "nudge"))

;;> Was MESSAGE, one of `context-messages`, added by `nudge`?
(define (nudge? message)
  (any (lambda (record) (and (from? record "nudge") (string=? message (record-text record))))
       (message-records)))

;;> The files that were attached with REQUEST, as a list of messages for a narrowed context.
;;> An image cannot be handed on, so its message says that it is missing.
(define (task-attachments request)
  (map (lambda (record)
         (concat (record-text record)
                 (if (assoc-ref record 'image)
                     " It cannot be shown to you. If you need it, say so."
                     "")))
       (attachment-records request)))

(define (attachment-records request)
  (let-values (((before after) (records-around request)))
    (reverse (take-while (lambda (record) (from? record "attachment")) (reverse before)))))

;;> One text with all that a helper needs to know of the task: the attached files, REQUEST, and
;;> what has been added to it since, such as a plan or the user's corrections.
(define (task-brief request)
  (let-values (((before after) (records-around request)))
    (string-join (append (task-attachments request) (list request) (map record-text after))
                 "\n\n")))

;; True inside `run-task`, where the newest task in the context is the one being worked on.
;; A command can have a request that is not in the context yet.
(define task-begun? (make-parameter #f))

;; Two values: the records before REQUEST, and those after it.
(define (records-around request)
  (define (the-request? record)
    (or (string=? request (record-text record))
        (and (task-begun?) (from? record "user" "task"))))
  (let ((records (lasting-records)))
    (let-values (((after earlier) (break the-request? (reverse records))))
      (if (null? earlier)
          (values records '())
          (values (reverse (cdr earlier)) (reverse after))))))
