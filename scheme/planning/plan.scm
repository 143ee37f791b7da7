;;; The plan gate. It runs when the task has a judge, and in strategies that call it.

;;> The planner's system prompt. The project's instructions are appended to it.
(define planner-prompt
  (string-append
   "You plan work for a coding agent, which can read, search and edit the project and run "
   "commands. You have no tools. Write a short numbered plan for the task: what to find out, "
   "what to change, and how to check it. The agent may see only the task and your plan, so "
   "spell out whatever the task refers to. Do not invent file names. Reply with the plan alone."))

;;> The judge's system prompt. `plan-score` reads the reply.
(define judge-prompt
  (string-append
   "You judge a coding agent's plan, written before it could read the project. Would it do the "
   "whole task and no more, safely, and check the result? Begin your reply with `SCORE: N`, "
   "from 0 to 10. Then say briefly what must change."))

;;> The judge sends back a plan that scores less than this.
(define passing-score 7)

;; Limit on the times that a judge sends a plan back: the last plan is used.
;;> How many times the judge can send a plan back.
(define plan-revisions 3)

;;> Plan REQUEST, add the plan to the conversation, and return it; #f if the planner gave none.
;;> If a plan has only just been added, as under a judge or /plan, that one is returned.
(define (plan-gate request)
  (or (plan-just-added)
      (let ((plan (make-plan request)))
        (when plan (add-plan plan))
        plan)))

;;> Add PLAN to the current context, as the one to follow.
(define (add-plan plan)
  (add-message (string-append plan-heading plan) "plan"))

(define plan-heading "The plan for this task. Follow it, unless what you find shows it wrong:\n")

;; The newest plan, unless a task or a reply has come after it.
(define (plan-just-added)
  (let-values (((later earlier) (break (lambda (record) (from? record "plan" "user" "task"))
                                       (reverse (message-records)))))
    (and (pair? earlier)
         (from? (car earlier) "plan")
         (every (lambda (entry) (equal? (assoc-ref entry 'role) "user"))
                (context-transcript (+ (length later) 1)))
         (string-replace (record-text (car earlier)) plan-heading ""))))

;;> Return a plan for REQUEST, or #f, and leave the conversation as it is. The control model
;;> writes it with no tools, in a context that folds away. The task's judge can send it back.
(define (make-plan request)
  (let ((brief (planner-brief request)))
    (judged-plan request (draft-plan brief)
                 (lambda (plan objection)
                   (draft-plan (concat brief "\n\nYour last plan:\n" plan
                                       "\n\nA judge sent it back:\n" objection))))))

;; PLAN, or what `(REDRAFT plan objection)` makes of it for as long as the task's judge objects.
(define (judged-plan request plan redraft)
  (let ((judge (session-judge)))
    (let revise ((plan plan) (revisions 0))
      (let ((objection (and plan judge (judge-plan judge request plan))))
        (cond ((not objection) plan)
              ((< revisions plan-revisions)
               (revise (or (redraft plan objection) plan) (+ revisions 1)))
              (else
               (log-note (concat "The judge sent the plan back " revisions
                                 " times; going on with the last one."))
               plan))))))

;;> What the planner is told: REQUEST and its attachments, after the last few messages and the
;;> last answer, to which it may refer.
(define (planner-brief request)
  (let* ((attachments (task-attachments request))
         (own (cons request (map record-text (attachment-records request))))
         (messages (remove (lambda (message) (member message own))
                           (map record-text (lasting-records))))
         (earlier (append (reverse (delete-duplicates (take-up-to (reverse messages) 6)))
                          (last-answer))))
    (concat (if (null? earlier) "" "Earlier in the conversation:\n")
            (string-join (map (lambda (text) (string-clip text 2000)) earlier) "\n---\n")
            (if (null? earlier) "" "\n\nThe task to plan:\n")
            (string-join (append attachments (list request)) "\n\n"))))

;; A list of the agent's last answer, or an empty one.
(define (last-answer)
  (let ((entry (find (lambda (entry) (equal? (assoc-ref entry 'role) "assistant"))
                     (reverse (context-transcript 10)))))
    (if entry (list (concat "The agent's last answer: " (assoc-ref entry 'text))) '())))

(define (draft-plan brief)
  (let ((plan (sub-agent (concat planner-prompt (project-instructions)) brief '() "planner"
                         '((rounds . 2)))))
    (when (string-blank? plan) (log-note "The planner gave no plan."))
    (and (not (string-blank? plan)) plan)))

;;> What the model JUDGE holds against PLAN, or #f to let it pass. The judge sees only REQUEST
;;> and PLAN. One that fails, or gives no score, is reported and does not block the task.
(define (judge-plan judge request plan)
  (guard (failure (#t (log-note (concat "The judge " judge " failed, so the plan goes unjudged: "
                                        (error-text failure)))
                      #f))
    (let* ((verdict (sub-agent judge-prompt (concat "The task:\n" request "\n\nThe plan:\n" plan)
                               '() "judge" `((model . ,judge) (rounds . 2))))
           (score (or (plan-score verdict) (error "it gave no score:" (string-clip verdict 200)))))
      (log-note (concat "The judge " judge " scored the plan " score "/10.")
                `((judge . ,judge) (score . ,score)))
      (and (< score passing-score) verdict))))

;;> The score in VERDICT: a number from 0 to 10 soon after the word "score", or at the very
;;> start. #f if there is none.
(define (plan-score verdict)
  (find (lambda (score) (<= score 10))
        (map (lambda (found) (string->number (second found)))
             (append (regexp-search-all "(?i)score[^0-9]{0,7}([0-9]+)" verdict)
                     (regexp-search-all "^\\s*([0-9]+)" verdict)))))

(add-hook! 'before-turn
  (lambda (request)
    (when (session-judge) (plan-gate request))))
