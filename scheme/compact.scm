;;; Compaction. The model writes a note, and the work goes on in a lasting narrowing that holds
;;; this context's messages word for word, then the note. Only this context's own messages are
;;; carried over, so a helper's provider is never sent the conversation. The log keeps the rest.

;;> Compact when the next request, untrimmed, would reach this share of the high water.
;;> #f turns automatic compaction off.
(define compact-threshold 24/25)

;;> The share of the high water that messages may take up word for word after a compaction.
(define verbatim-share 1/4)

;;> What the model is asked for when its context is compacted.
(define handover-prompt
  (string-append
   "This context is nearly full. In this one reply, write a handover note from which you could "
   "go on alone: what is asked and what is already done, what you learned, the files that you "
   "changed, what failed and why, and the next steps. Keep paths, names and errors exact. "
   "If another message follows this one, answer that instead."))

;;> Messages too long for any request are summarised in at most this many pieces.
(define summary-pieces 16)

(define bytes-per-token 3)

(define (high-water-of model)
  (assoc-ref (window-limits model) 'high-water))

(define (current-context)
  (assoc-ref (context-info) 'handle))

;;; When to compact

(define compactions-wanted '())         ; (context . focus)
(define compaction-floors '())          ; (context . tokens), within this turn

(add-hook! 'before-turn (lambda (request) (set! compaction-floors '())))

;;> `(compact-next-round [focus])` has the current context compacted before its next request.
;;> Unlike `compact-context`, it may be called while calls are waiting, as in a tool's handler.
(define (compact-next-round . rest)
  (let ((context (current-context)))
    (set! compactions-wanted (alist-cons context (optional-arg rest 0 "") compactions-wanted))))

;;> Compact the current context if that was asked for, or if it has reached `compact-threshold`
;;> for `(current-model)`. Call it before each request of a loop of your own.
(define (maybe-compact)
  (let* ((model (current-model))
         (context (and (pair? compactions-wanted) (current-context)))
         (wanted (and context (assv context compactions-wanted))))
    (cond (wanted
           (set! compactions-wanted (alist-delete context compactions-wanted))
           (compact-context model (cdr wanted)))
          ((compaction-due? model)
           (compact-context model "")
           ;; Whether or not that helped, the next try waits until there is much more to drop.
           (let ((bar (cons (current-context)
                            (+ (context-tokens model) (/ (high-water-of model) 4)))))
             (set! compaction-floors (cons bar compaction-floors)))))))

(define (compaction-due? model)
  (and compact-threshold
       (let ((tokens (context-tokens model)))
         (and (>= tokens (* compact-threshold (high-water-of model)))
              (let* ((info (context-info))
                     (bar (assv (assoc-ref info 'handle) compaction-floors)))
                (and (has-replies? info) (or (not bar) (>= tokens (cdr bar)))))))))

(define (has-replies? info)
  (> (assoc-ref info 'entries) (length (assoc-ref info 'messages))))

;;; How to compact

;;> Compact the current context now, with a note that MODEL writes. FOCUS says what the note
;;> must keep, or is "". Returns the note, or #f: a failed or empty note changes nothing.
(define (compact-context model focus)
  (compact-within model focus '((headroom . #t)) (context-messages)))

;;> Compact after MODEL's server has said that the context overflowed. The request for the
;;> note is trimmed too, since the estimate of its size has just proved too low.
(define (compact-after-overflow model)
  (log-note "The context overflowed; compacting it.")
  (compact-within model "" (fit-options model 3/4) (context-messages)))

(define (fit-options model share)
  `((fit . ,(ceiling (* share (min (context-tokens model) (high-water-of model)))))))

(define (compact-within model focus options messages)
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

;; Each overflow leads to a smaller request. Trimming never drops a message, so the last
;; resort reads the messages alone, a piece at a time.
(define (write-note model options messages)
  (define (unless-it-overflows options)
    (guard (failure ((eq? (error-kind failure) 'overflow) #f))
      (ask-for-text model options)))
  (or (unless-it-overflows options)
      (unless-it-overflows (fit-options model 1/3))
      (summarise-in-pieces model (string-join messages "\n\n"))))

(define (summarise-in-pieces model whole)
  (log-note "The messages alone overflow the context; summarising them in pieces.")
  (let* ((piece-bytes (quotient (* bytes-per-token (high-water-of model)) 2))
         (whole (string-clip whole (* summary-pieces piece-bytes)))
         (end (string-length whole))
         (step (max 1 (quotient (* end piece-bytes) (max 1 (string-bytes whole))))))
    (let next ((start 0) (note ""))
      (if (>= start end)
          (concat note "\n(This covers the messages only. If you had begun work, check its state.)")
          (let* ((stop (min end (+ start step)))
                 (longer (extend-summary model note (substring whole start stop))))
            (if (string-blank? longer) "" (next stop longer)))))))

(define (extend-summary model summary piece)
  (with-folded-context ("You summarise a long text, a piece at a time." "compaction")
    (add-message (concat "The summary so far:\n" summary "\n\nThe next piece:\n" piece
                       "\n\nWrite the whole summary again, with this piece in it. "
                       "Keep every request, path, name and error exact."))
    (ask-for-text model '())))

;; The messages go in with the narrowing itself, so that no stop or crash can come between.
(define (hand-over model messages note)
  (let ((system (assoc-ref (context-info) 'system))
        (room (exact (floor (* verbatim-share bytes-per-token (high-water-of model)))))
        (handover (concat nudge-mark "The context was compacted. The messages above were kept, "
                          "and some are dealt with already. Go on from your note:\n" note)))
    (narrow-context (and (not (equal? system (session-system-prompt))) system)
                    "compaction"
                    `((lasting . #t)
                      (messages ,@(keep-newest (remove nudge? messages) room) ,handover)))))

;;> Those of MESSAGES that fit in about BYTES, in their own order, with the newest favoured.
;;> One that is too long is clipped, and leaves up to half of the room to those before it.
(define (keep-newest messages bytes)
  (let next ((older (reverse messages)) (room bytes) (kept '()))
    (define (keep message)
      (next (cdr older) (- room (string-bytes message)) (cons message kept)))
    (cond ((null? older) kept)
          ((<= (string-bytes (car older)) room) (keep (car older)))
          ((< room 400) kept)           ; too little to be worth reading
          (else (let ((wanted (fold + 0 (map string-bytes (cdr older)))))
                  ;; 50 bytes are for the mark that string-clip adds.
                  (keep (string-clip (car older) (- room 50 (min wanted (quotient room 2))))))))))

;; Only here, where the context is the conversation itself, is `session-requests` safe to read.
(define (messages-with-latest-request)
  (let ((messages (context-messages))
        (latest (take-up-to (reverse (session-requests)) 1)))
    (append (lset-difference equal? latest messages) messages)))

(define-command "compact" "replace the conversation with a note; say what the note must keep"
  (lambda (focus)
    (cond ((not (has-replies? (context-info))) "There is nothing to compact yet.")
          ((compact-within "control" focus '((headroom . #t)) (messages-with-latest-request))
           => (lambda (note) (concat "Compacted. The conversation goes on from this note:\n" note)))
          (else (raise-error 'refused "nothing was compacted; the conversation is as it was")))))
