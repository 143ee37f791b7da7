;;; When a context is compacted: as it fills, when it overflows, and on /compact. Each way leads to
;;; `compact-context`.

;;> Compact when the next request, untrimmed, would reach this share of the high water. A number
;;> above 1 is a count of tokens, and #f turns it off. It may be a procedure that returns one.
(define compact-threshold 24/25)

(define (has-replies?)
  (let ((info (context-info)))
    (> (assoc-ref info 'entries) (length (assoc-ref info 'messages)))))

(define compactions-wanted '())         ; (context . focus)
(define compaction-floors '())          ; (context . tokens), within this turn

(add-hook! 'before-turn (lambda (request) (set! compaction-floors '())))

(define (compaction-floor) (assoc-ref compaction-floors (current-context) 0))

;; Do not compact the current context unasked until it has grown by SHARE of the high water.
(define (raise-compaction-floor model share)
  (let ((tokens (+ (context-tokens model) (* share (high-water model)))))
    (set! compaction-floors
          (alist-cons (current-context) (max tokens (compaction-floor)) compaction-floors))))

;; Let the next request go as it is, so that the model sees the results that it holds.
(define (postpone-compaction model) (raise-compaction-floor model 1/16))

;;> `(compact-next-round [focus])` have the current context compacted before its next request.
;;> Unlike `compact-context`, it may be called while calls are waiting, as in a tool's handler.
(define (compact-next-round . rest)
  (let ((context (current-context)))
    (set! compactions-wanted (alist-cons context (optional-arg rest 0 "") compactions-wanted))))

;;> `(maybe-compact [model])` compact the current context if that was asked for, or if it has
;;> reached `compact-threshold` for MODEL, which is `(current-model)` unless given. Call it
;;> before each request of a loop of your own.
(define (maybe-compact . rest)
  (let ((model (optional-arg rest 0 (current-model)))
        (wanted (and (pair? compactions-wanted) (assv (current-context) compactions-wanted))))
    (cond (wanted
           (set! compactions-wanted (alist-delete (car wanted) compactions-wanted))
           (compact-now model (cdr wanted)))
          ((compaction-due? model (value-of compact-threshold))
           (compact-now model "")
           ;; Whether or not that helped, the next try waits until there is much more to drop.
           (raise-compaction-floor model 1/4)))))

(define (compaction-due? model threshold)
  (let ((tokens (context-tokens model)))
    (and threshold
         (>= tokens (if (> threshold 1) threshold (* threshold (high-water model))))
         (>= tokens (compaction-floor))
         ;; A long first message is better sent whole, as long as it can be.
         (or (has-replies?) (> tokens (or (assoc-ref (window-limits model) 'ceiling) tokens))))))

;; A redefined `compact-context` need not run the hook itself.
(define (compact-now model focus)
  (let* ((before (current-context))
         (note (compact-context model focus)))
    (unless (eqv? before (current-context)) (after-compaction note))
    note))

(define last-compacted #f)

(define (after-compaction note)
  (unless (eqv? last-compacted (current-context))
    (set! last-compacted (current-context))
    (run-hook 'after-compact note)))

;;> Like `model-turn`, but if the context overflows, compact it and ask once more. If the server
;;> refuses tools, ask with the tools described in a message.
(define (ask-or-compact model options)
  (ask-model model options
             (lambda (failure)
               (and (eq? (error-kind failure) 'overflow) (compact-after-overflow model)))))

(define overflowed? (make-parameter #f))

;;> Compact after MODEL's server has said that the context overflowed. The request for the
;;> note is trimmed too, since the estimate of its size has just proved too low.
(define (compact-after-overflow model)
  (log-note "The context overflowed.")
  (parameterize ((overflowed? #t))
    (compact-now model "")))

;; A strategy's lasting narrowing may have left it out. Only here, where the context is the
;; conversation itself, may a request be brought into it.
(define (restore-latest-request)
  (unless (or (null? (session-requests))
              (any (lambda (record) (from? record "user" "steering")) (message-records))
              (member (last (session-requests)) (context-messages)))
    (add-message (last (session-requests)) "task")))

(define-command "compact" "replace the conversation with a note; say what the note must keep"
  (lambda (focus)
    (cond ((not (has-replies?)) "There is nothing to compact yet.")
          ((begin (restore-latest-request) (compact-now "control" focus))
           "Compacted. The conversation goes on from the note.")
          (else (raise-error 'refused "nothing was compacted; the conversation is as it was")))))
