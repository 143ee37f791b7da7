;;; Small procedures that every strategy uses.

;;> The text of REPLY, which `model-turn` gave.
(define (reply-text reply)
  (assoc-ref reply 'content))

;;> The tool calls in REPLY, as a list.
(define (reply-calls reply)
  (assoc-ref reply 'tool-calls))

;;> The texts of the user's and the strategy's messages in the current context, oldest first.
(define (context-messages)
  (assoc-ref (context-info) 'messages))

;;> The name of the first model that carries LABEL, or "control" if none does.
(define (model-for label)
  (optional-arg (model-names label) 0 "control"))

;;> Is CONDITION a request that failed at the model's end? Asking another model may help.
;;> A mistake in the strategy or the config is not one.
(define (model-failure? condition)
  (and (memq (error-kind condition)
             '(overflow rate-limit quota auth request server unreachable slip))
       #t))

;;> What went wrong, as text, whatever kind of object was raised.
(define (error-text condition)
  (if (error-object? condition)
      (string-join (cons (error-object-message condition)
                         (map write-to-string (error-object-irritants condition)))
                   " ")
      (write-to-string condition)))

(define nudge-mark "[nodwyn] ")

;;> Tell the model something about the run, joining PARTS as `concat` does. It is marked as not
;;> being the user's words, and unlike a plain `add-message` it is not kept by a compaction.
(define (nudge . parts)
  (add-message (apply concat nudge-mark parts)))

;;> Was MESSAGE, a string, added by `nudge`?
(define (nudge? message)
  (string-prefix? nudge-mark message))

;;> Ask MODEL once, offering no tools, and return its text. OPTIONS are `model-turn`'s.
(define (ask-for-text model options)
  (let ((reply (model-turn model (cons '(tools . #f) options))))
    (when (pair? (reply-calls reply))
      (skip-tools (reply-calls reply) "no tools were offered"))
    (reply-text reply)))

;;> Join PARTS into one string. Those that are not strings appear as `write` shows them.
(define (concat . parts)
  (apply string-append
         (map (lambda (part) (if (string? part) part (write-to-string part))) parts)))

;;> Is STRING empty, or only white space?
(define (string-blank? string)
  (string-null? (string-trim string)))

;;> STRING, or at most BYTES of its two ends around a mark that says how much is left out.
(define (string-clip string bytes)
  (if (<= (string-bytes string) bytes)
      string
      (let ((end (string-length string)))
        (let shrink ((half (quotient (* end bytes) (* 2 (string-bytes string)))))
          (let ((head (substring string 0 half))
                (tail (substring string (- end half) end)))
            (if (> (+ (string-bytes head) (string-bytes tail)) bytes)
                (shrink (quotient (* 3 half) 4))
                (concat head " [... " (- end half half) clip-mark tail)))))))

(define clip-mark " characters left out ...] ")
(define (clipped? string) (string-contains string clip-mark))

;;> The first COUNT of ITEMS, or all of them if there are fewer.
(define (take-up-to items count)
  (if (> (length items) count) (take items count) items))

;;> Item INDEX of the list ARGUMENTS, or DEFAULT if the list is too short.
(define (optional-arg arguments index default)
  (if (< index (length arguments)) (list-ref arguments index) default))

;; A setting may be given as a procedure of no arguments.
(define (value-of setting)
  (if (procedure? setting) (setting) setting))
