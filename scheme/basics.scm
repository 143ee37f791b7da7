;;; Small procedures that every strategy uses.

;;> `(define-around (name inner argument ...) body ...)` redefine the procedure NAME, with INNER
;;> bound to what it was before. Strategies that do this combine, where a plain `define` replaces.
(define-syntax define-around
  (syntax-rules ()
    ((_ (name inner . arguments) body ...)
     (set! name (let ((inner name)) (lambda arguments body ...))))))

;;> The text of REPLY, which `model-turn` gave.
(define (reply-text reply)
  (assoc-ref reply 'content))

;;> The tool calls in REPLY, as a list.
(define (reply-calls reply)
  (assoc-ref reply 'tool-calls))

;;> The name of the first model that carries LABEL. If none does it is "control", and the user is
;;> told so once.
(define (model-for label)
  (let ((names (model-names label)))
    (when (and (null? names) (not (member label missing-labels)))
      (set! missing-labels (cons label missing-labels))
      (log-note (concat "No model is labelled " label ", so the conversation's model is used.")))
    (optional-arg names 0 "control")))

(define missing-labels '())

(define bytes-per-token 3)

(define (high-water model) (assoc-ref (window-limits model) 'high-water))

(define (share-in-bytes share model) (exact (floor (* share bytes-per-token (high-water model)))))

;;> Is CONDITION a request that failed at the model's end? Asking another model may help.
;;> A mistake in the strategy or the config is not one.
(define (model-failure? condition)
  (and (memq (error-kind condition)
             '(overflow rate-limit quota auth request server unreachable slip filtered no-tools
               signature))
       #t))

;;> What went wrong, as text, whatever kind of object was raised.
(define (error-text condition)
  (if (error-object? condition)
      (string-join (cons (error-object-message condition)
                         (map write-to-string (error-object-irritants condition)))
                   " ")
      (write-to-string condition)))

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
                (concat head " [... " (- end half half) " characters left out ...] " tail)))))))

(define (without-suffix text suffix)
  (string-take text (- (string-length text) (string-length suffix))))

;;> The first COUNT of ITEMS, or all of them if there are fewer.
(define (take-up-to items count)
  (let next ((items items) (count count) (taken '()))
    (if (and (pair? items) (> count 0))
        (next (cdr items) (- count 1) (cons (car items) taken))
        (reverse taken))))

;;> Item INDEX of the list ARGUMENTS, or DEFAULT if the list is too short.
(define (optional-arg arguments index default)
  (if (< index (length arguments)) (list-ref arguments index) default))

;; A setting may be given as a procedure of no arguments.
(define (value-of setting)
  (if (procedure? setting) (setting) setting))

;; A continuation can re-enter THUNK and leave it again. FINALLY runs only the first time.
(define (call-then thunk finally)
  (let ((left? #f))
    (dynamic-wind (lambda () #f)
                  thunk
                  (lambda ()
                    (unless left?
                      (set! left? #t)
                      (finally))))))

;; OPTIONS, which WHO was given, if it is an alist whose keys are all among KEYS.
(define (checked-options who options keys)
  (unless (and (list? options) (every pair? options))
    (raise-error 'usage (concat who " takes its options as an alist, not as " options)))
  (for-each (lambda (option)
              (unless (memq (car option) keys)
                (raise-error 'usage
                             (concat who " has no option " (car option) "; there are " keys))))
            options)
  options)

(define (select-options keys options)
  (filter (lambda (option) (memq (car option) keys)) options))
