;;; What happens to a message before and after `agent-turn`: slash commands, and trying again.

(define command-table '())

;;> `(define-command name [doc] handler)` make `/NAME ARGUMENT` call `(HANDLER argument)`, in
;;> every client. The argument is "" if there is none. No model sees the command itself, so a
;;> handler that wants work done calls `give-task`. The string that it returns is the answer.
(define (define-command name doc-or-handler . rest)
  (let* ((word (concat name))
         (name (if (string-prefix? "/" word) (string-copy word 1) word))
         (doc (if (null? rest) "" doc-or-handler))
         (handler (optional-arg rest 0 doc-or-handler)))
    (unless (and (command-name? name) (string? doc) (procedure? handler))
      (raise-error 'usage
                   "define-command takes a name such as \"review\", a description and a procedure"))
    (set! command-table (cons (list name doc handler) (alist-delete name command-table)))))

(define (command-name? word)
  (and (< 0 (string-length word) 64)
       (every (lambda (char)
                (or (char-alphabetic? char) (char-numeric? char) (memv char '(#\- #\_))))
              (string->list word))))

;;> The commands, as a sorted list of `(name doc)`. The clients list and complete them.
(define (command-specs)
  (list-sort (lambda (a b) (string<? (car a) (car b)))
             (map (lambda (command) (take command 2)) (all-commands))))

;; Each is (name doc handler). Skills and prompt files add to these.
(define (all-commands) command-table)

;;> The host calls this with each message. It runs a command, or else `run-task`.
;;> A message that only looks like a command, such as "/etc/hosts is wrong", is a task.
(define (handle-message message)
  (let*-values (((name argument) (split-command message))
                ((command) (and name (assoc name (all-commands)))))
    (cond (command
           (withdraw-request)
           ((third command) argument))
          ((and name (string-null? argument))
           (withdraw-request)
           (raise-error 'usage (concat "there is no command /" name "; /help lists them")))
          (else (run-task message)))))

;; Two values: the word after a leading slash (or #f), and the rest of the message.
(define (split-command message)
  (let ((name (if (string-prefix? "/" message)
                  (string-copy (car (string-split (string-take message 65))) 1)
                  "")))
    (if (command-name? name)
        (values name (string-trim (string-copy message (+ 1 (string-length name)))))
        (values #f message))))

;;> Add TASK to the conversation as if the user had typed it, and run it.
(define (give-task task)
  (add-message task "task")
  (run-task task))

;;> Run `agent-turn` on REQUEST, which is already in the conversation, with the turn's hooks. Run it
;;> again for as long as the --until command fails or a `before-answer` hook refuses.
;;> `until-stalled?` bounds the first, and `[limits]` both.
(define (run-task request)
  (let ((answer #f))
    (parameterize ((task-begun? #t))
      (call-then (lambda ()
                   (run-hook 'before-turn request)
                   (set! answer (accepted-answer request)))
                 (lambda () (run-hook 'after-turn request (and answer (answer-text answer))))))
    answer))

(define (answer-text answer) (if (string? answer) answer ""))

(define (accepted-answer request)
  (define until-objection (if (session-until) (until-watcher) (lambda () #f)))
  (let attempt ((brief request))
    (let* ((answer (as-answer (agent-turn brief)))
           (objection (or (until-objection) (hook-objection request (answer-text answer)))))
      (cond (objection
             (nudge objection)
             ;; A strategy that narrows shows its models nothing but the request that it is given.
             (attempt (concat request "\n\n" objection)))
            (else answer)))))

;; A loop may leave the answer in the model's last reply. Otherwise #f or "" is most likely what a
;; misspelt key gave.
(define (as-answer value)
  (define (last-reply)
    (match (context-transcript 1)
      ((entry) (and (equal? (assoc-ref entry 'role) "assistant") (null? (waiting-calls))
                    (assoc-ref entry 'text)))
      (_ #f)))
  (cond ((and (string? value) (not (string-blank? value))) value)
        ((string? value)
         (log-note "agent-turn returned an empty answer. A reply's text is (reply-text reply).")
         value)
        ((last-reply))
        (value)
        (else (raise-error 'usage (concat "agent-turn returned #f, not an answer. "
                                          "A reply's text is (reply-text reply)")))))

(define (hook-objection request answer)
  (guard (objection ((eq? (error-kind objection) 'refused) (error-text objection)))
    (run-hook 'before-answer request answer)
    #f))

(define-command "help" "list the commands"
  (lambda (argument)
    (string-join (map (lambda (spec) (concat "/" (first spec) "  " (second spec))) (command-specs))
                 "\n")))
