;;; Compaction. The model writes a note, and the work goes on in a lasting narrowing that holds
;;; this context's messages word for word, then the note. Only this context's own messages are
;;; carried over, so a helper's provider is never sent the conversation. The log keeps the rest.

;;> Compact when the next request, untrimmed, would reach this share of the high water. A number
;;> above 1 is a count of tokens, and #f turns it off. It may be a procedure that returns one.
(define compact-threshold 24/25)

;;> What the model is asked for when its context is compacted.
(define handover-prompt
  (string-append
   "This context is nearly full. In this one reply, write a handover note from which you could "
   "go on alone: what is asked and what is already done, what you learned, the files that you "
   "changed, what failed and why, and the next steps. Keep paths, names and errors exact. "
   "If another message follows this one, answer that instead."))

;;> A text too long for any request is summarised in at most this many pieces.
(define summary-pieces 16)

(define (high-water model) (assoc-ref (window-limits model) 'high-water))

(define (share-in-bytes share model) (exact (floor (* share 3 (high-water model)))))

(define (current-context) (assoc-ref (context-info) 'handle))

(define (has-replies?)
  (let ((info (context-info)))
    (> (assoc-ref info 'entries) (length (assoc-ref info 'messages)))))

;;; When to compact

(define compactions-wanted '())         ; (context . focus)
(define compaction-floors '())          ; (context . tokens), within this turn

(add-hook! 'before-turn (lambda (request) (set! compaction-floors '())))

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
           (compact-context model (cdr wanted)))
          ((compaction-due? model (value-of compact-threshold))
           (compact-context model "")
           ;; Whether or not that helped, the next try waits until there is much more to drop.
           (let ((bar (cons (current-context) (+ (context-tokens model) (/ (high-water model) 4)))))
             (set! compaction-floors (cons bar compaction-floors)))))))

(define (compaction-due? model threshold)
  (let ((tokens (context-tokens model))
        (limits (window-limits model)))
    (and threshold
         (>= tokens (if (> threshold 1) threshold (* threshold (assoc-ref limits 'high-water))))
         (>= tokens (assoc-ref compaction-floors (current-context) 0))
         ;; A long first message is better sent whole, as long as it can be.
         (or (has-replies?) (> tokens (or (assoc-ref limits 'ceiling) tokens))))))

;;; How to compact

;;> Compact the current context now, with a note that MODEL writes. FOCUS says what the note
;;> must keep, or is "". Returns the note, or #f: a failed or empty note changes nothing.
(define (compact-context model focus)
  (compact-within model focus '((headroom . #t)) (context-messages)))

;;> Compact after MODEL's server has said that the context overflowed. The request for the
;;> note is trimmed too, since the estimate of its size has just proved too low.
(define (compact-after-overflow model)
  (log-note "The context overflowed.")
  (compact-within model "" (fit-options model 3/4) (context-messages)))

(define (fit-options model share)
  `((fit . ,(ceiling (* share (min (context-tokens model) (high-water model)))))))

(define (compact-within model focus options messages)
  (log-note "Compacting the context.")
  (let* ((before (context-tokens model))
         (note (guard (failure ((model-failure? failure) (log-note (error-text failure)) ""))
                 (nudge handover-prompt (if (string-blank? focus) "" "\nAbove all, keep: ") focus)
                 (write-note model options messages))))
    (cond ((string-blank? note)
           (log-note "The model gave no handover note, so the context stays as it was.")
           (nudge "No handover note is needed after all.")
           #f)
          (else
           (hand-over model messages note)
           (log-note (concat "Compacted the context from about " before " tokens to "
                             (context-tokens model) "."))
           note))))

;; The messages go in with the narrowing itself, so that no stop or crash can come between.
(define (hand-over model messages note)
  (let ((system (assoc-ref (context-info) 'system))
        (kept (verbatim-messages messages (share-in-bytes verbatim-share model)))
        (handover (concat nudge-mark "The context was compacted. The messages above were kept, "
                          "and some are dealt with already. Go on from your note:\n" note)))
    (narrow-context (and (not (equal? system (session-system-prompt))) system)
                    "compaction"
                    `((lasting . #t) (messages ,@kept ,handover)))))

;; Each overflow leads to a smaller request.
(define (write-note model options messages)
  (define (unless-it-overflows options)
    (guard (failure ((eq? (error-kind failure) 'overflow) #f))
      (ask-for-text model options)))
  (or (unless-it-overflows options)
      (unless-it-overflows (fit-options model 1/3))
      (note-from-pieces model messages)))

;; Trimming never drops a message, so it cannot make room beside a huge paste. The work gets a
;; summary of its own, lest the many pieces of the paste wash it out.
(define (note-from-pieces model messages)
  (log-note "The messages alone overflow the context; summarising it in pieces.")
  (let* ((texts (cons (string-join messages "\n\n") (if (has-replies?) (list (work-so-far)) '())))
         (summaries (map-in-order (lambda (text) (summarise model text)) texts)))
    (if (any string-blank? summaries) "" (string-join summaries "\n\nThe work so far:\n"))))

(define (work-so-far)
  (string-join (map (lambda (entry)
                      (let ((role (assoc-ref entry 'role)) (text (assoc-ref entry 'text)))
                        (concat role ": " (if (equal? role "user") (string-clip text 1000) text))))
                    (context-transcript))
               "\n\n"))

(define (summarise model whole)
  (let* ((piece-bytes (share-in-bytes 1/2 model))
         (needed (ceiling (/ (max 1 (string-bytes whole)) piece-bytes)))
         (text (string-clip whole (* summary-pieces piece-bytes)))
         (end (string-length text))
         (step (ceiling (/ end (min needed summary-pieces)))))
    (when (> needed summary-pieces)
      (log-note "The middle is too long to summarise, and is left out. Put such text in a file."))
    (let next ((start 0) (summary ""))
      (let* ((stop (min end (+ start step)))
             (longer (extend-summary model summary (substring text start stop))))
        (if (or (= stop end) (string-blank? longer)) longer (next stop longer))))))

(define (extend-summary model summary piece)
  (with-folded-context ("You summarise a long text, a piece at a time." "compaction")
    (add-message (concat "The summary so far:\n" summary "\n\nThe next piece:\n" piece
                         "\n\nWrite the whole summary again, with this piece in it. "
                         "Keep every request, change, path, name and error exact."))
    (ask-for-text model '())))

;; Only here, where the context is the conversation itself, may a request be brought into it.
(define (messages-with-latest-request)
  (let ((messages (context-messages))
        (latest (take-up-to (reverse (session-requests)) 1)))
    (append (remove (lambda (request) (find-opening (opening request) messages)) latest) messages)))

(define-command "compact" "replace the conversation with a note; say what the note must keep"
  (lambda (focus)
    (cond ((not (has-replies?)) "There is nothing to compact yet.")
          ((compact-within "control" focus '((headroom . #t)) (messages-with-latest-request))
           "Compacted. The conversation goes on from the note.")
          (else (raise-error 'refused "nothing was compacted; the conversation is as it was")))))
