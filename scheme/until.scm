;;; The --until command: what a model is told of its failure, and when to stop trying.

;;> Does the --until command pass, if there is one? The user is told, of the work that WHO did.
(define (until-passes? who)
  (or (not (session-until))
      (let ((passed? (assoc-ref (check-until) 'passed)))
        (log-note (concat "`" (session-until) (if passed? "` passes for " "` fails for ") who "."))
        passed?)))

;; Limit on idle tries in a row under --until: the model is asked no more, and the command is
;; polled.
;;> How many idle tries in a row make a stall, or #f for no limit.
(define until-stall-limit 3)

;; Limit on the seconds for which a stalled --until command is polled: the error `stuck`.
;;> How many seconds to wait, in all, between further runs of a stalled command, in case it depends
;;> on something outside. No model is asked meanwhile. The work goes on if its output changes.
(define until-patience 60)

;;> Has the work stalled? IDLE-TRIES counts the latest runs of `agent-turn` in a row that made no
;;> `useful-call?`, and after which the --until command gave the `same-failure?` as before.
(define (until-stalled? idle-tries)
  (and until-stall-limit (>= idle-tries until-stall-limit)))

;;> Could CALL, one of `turn-calls`, change what the --until command says? It could if it changed a
;;> file. So could a command, an MCP call or a successful edit that is not among the EARLIER calls.
(define (useful-call? call earlier)
  (define (gist call) (cons (assoc-ref call 'name) (assoc-ref call 'args)))
  (or (assoc-ref call 'changed)
      (and (match (assoc-ref call 'name)
             ((or "fs-read" "fs-search") #f)
             ((or "fs-edit" "fs-write") (equal? (assoc-ref call 'status) "ok"))
             (_ (not (equal? (assoc-ref call 'status) "declined"))))
           (not (member (gist call) (map gist earlier))))))

;;> Do the outputs BEFORE and AFTER tell of the same failure? Times, addresses, long numbers and
;;> temporary files do not count.
(define (same-failure? before after)
  (equal? (regexp-replace passing-details before "") (regexp-replace passing-details after "")))

(define passing-details
  (string-append "0x[0-9a-f]+|/tmp/\\S+|\\b\\d+\\.log\\b"
                 "|\\b\\d+(?:(?:[.:]\\d+)+| ?[mµn]?s\\b)|\\d{4,}"))

;; A thunk to call after each try of one task. It gives what to tell the model, or #f on a pass.
(define (until-watcher)
  (let ((calls '()) (failure #f) (idle-tries 0))
    (define (idle? output)
      (let ((earlier calls) (latest (turn-calls (length calls))))
        (set! calls (append earlier latest))
        (and failure (same-failure? failure output)
             (not (any (cut useful-call? <> earlier) latest)))))
    (lambda ()
      (let ((output (until-output)))
        (set! idle-tries (if (and output (idle? output)) (+ idle-tries 1) 0))
        (set! failure output)
        (when (and output (until-stalled? idle-tries))
          (set! failure (output-after-waiting output idle-tries))
          (set! idle-tries 0))
        (log-note (concat "`" (session-until) (if failure "` fails; going on." "` passes.")))
        (and failure
             (concat "The task is not done until `" (session-until) "` passes. It says:\n"
                     failure))))))

;; What the command says if it fails, or #f.
(define (until-output)
  (let ((check (check-until)))
    (and (not (assoc-ref check 'passed)) (assoc-ref check 'output))))

;; `until-output`, once that is no longer FAILURE. The pauses grow, as the command may be slow.
(define (output-after-waiting failure idle-tries)
  (define named (concat "`" (session-until) "`"))
  (when (positive? until-patience)
    (log-note (concat named " fails as before, and the agent is changing nothing. Waiting up to "
                      until-patience " s, with no model, in case it depends on something else.")))
  (let poll ((left until-patience) (pause 5))
    (unless (positive? left)
      (raise-error 'stuck
                   (concat named " failed the same way after " idle-tries " tries in a row in "
                           "which the agent did nothing that could change that. Check the command, "
                           "or say more in the task. If it waits on something outside, raise "
                           "until-patience in init.scm. It says:\n" (string-clip failure 400))))
    (sleep (min pause left))
    (let ((output (until-output)))
      (if (and output (same-failure? failure output))
          (poll (- left pause) (min (* 2 pause) 60))
          output))))
