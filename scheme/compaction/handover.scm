;;; How a context is compacted. The model writes a note, and the work goes on in a lasting narrowing
;;; that holds this context's messages word for word, then the note. Only this context's own
;;; messages are carried over, so a helper's provider is never sent the conversation. The log keeps
;;; the rest.

;;> What the model is asked for when its context is compacted.
(define handover-prompt
  (string-append
   "This context is being compacted. In this one reply, write a handover note from which you could "
   "go on alone: what is asked and what is already done, what you learned, the files that you "
   "changed, what failed and why, and the next steps. Keep paths, names and errors exact. "
   "Call no tool."))

;; Limit on the pieces in which a text too long for any request is summarised: its middle is left
;; out, with a note.
;;> A text too long for any request is summarised in at most this many pieces.
(define summary-pieces 16)

;;> Compact the current context now, with a note that MODEL writes. FOCUS says what the note
;;> must keep, or is "". Returns the note, or #f: without a usable note, nothing changes.
(define (compact-context model focus)
  (log-note "Compacting the context.")
  (let* ((before (context-tokens model))
         (note (guard (failure ((model-failure? failure) (log-note (error-text failure)) ""))
                 (write-note model focus))))
    (cond ((string-blank? note)
           (log-note "The model gave no handover note, so the context stays as it was.")
           #f)
          (else
           (hand-over model note)
           (log-note (concat "Compacted the context from about " before " tokens to "
                             (context-tokens model) "."))
           (after-compaction note)
           note))))

;; The messages go in with the narrowing itself, so that no stop or crash can come between.
(define (hand-over model note)
  (let ((system (assoc-ref (context-info) 'system))
        (kept (verbatim-records (share-in-bytes verbatim-share model)))
        (handover (concat nudge-mark "The context was compacted. The messages above were kept, "
                          "and some are dealt with already. Go on from your note:\n" note)))
    (narrow-context (and (not (equal? system (session-system-prompt))) system)
                    "compaction"
                    `((lasting . #t) (messages ,@kept ,(message-record handover "nudge"))))))

;; The request repeats the one before it, tools and all, so that it hits the prompt cache. It is
;; made in a copy of the context, so that a failure leaves no trace. An overflow makes it smaller.
(define (write-note model focus)
  (define (fit share)
    (cons 'fit (ceiling (* share (min (context-tokens model) (high-water model))))))
  (define untrimmed (cons 'fit (* 2 (context-tokens model))))
  (define (unless-it-overflows size)
    (guard (failure ((eq? (error-kind failure) 'overflow) #f))
      (with-folded-context (#f "compaction" '((inherit . #t)))
        (ask-for-report model (cons size (select-options '(tools effort) (current-options)))
                        (concat handover-prompt
                                (if (string-blank? focus) "" "\nAbove all, keep: ") focus)))))
  (or (unless-it-overflows (cond ((overflowed?) (fit 3/4))
                                 ((assoc-ref (window-limits model) 'ceiling) '(headroom . #t))
                                 (else untrimmed)))
      (unless-it-overflows (fit 1/3))
      (note-from-pieces model)))

;; Trimming never drops a message, so it cannot make room beside a huge paste. The work gets a
;; summary of its own, so that the many pieces of the paste do not crowd it out.
(define (note-from-pieces model)
  (log-note "The messages alone overflow the context; summarising it in pieces.")
  (let* ((texts (cons (string-join (context-messages) "\n\n")
                      (if (has-replies?) (list (work-so-far)) '())))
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
    (add-message (concat "The summary so far:\n" summary "\n\nThe next piece:\n" piece))
    (ask-for-report model '((tools . #f))
                    (concat "Write the whole summary again, with this piece in it. "
                            "Keep every request, change, path, name and error exact."))))
