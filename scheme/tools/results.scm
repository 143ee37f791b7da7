;;; What a model sees of its calls' results.

;;> The text that the model is given for RESULT, which CALL had: by default, its own. Filters that
;;> use `define-around` stack. If one fails, the model is given the error and none of the text.
;;> The log keeps what a built-in tool gave.
(define (filter-result call result)
  (assoc-ref result 'text))

;;> RESULT, with TEXT in the place of its own.
(define (with-text result text)
  (alist-cons 'text text (alist-delete 'text result)))

(define no-filter filter-result)

(define (filtered call result)
  (if (and (eq? filter-result no-filter) (not (edits-checked?)))
      result
      (let ((text (guard (failure (#t (concat "The result is withheld: " (failure-text failure))))
                    (let ((text (filter-result call (with-edit-report call result))))
                      (if (string? text) text (error "filter-result must return a string"))))))
        (if (eq? text (assoc-ref result 'text)) result (with-text result text)))))

(define (filter-logged-result call result)
  (let ((shown (filtered call result)))
    (unless (eq? shown result)
      (elide-results (list (assoc-ref call 'id)) (assoc-ref shown 'text)))
    shown))

;; Run the calls of REPLY, and see that the model is shown as many of their results as fit.
;; A redefined `run-calls` need not expect an empty list, nor return the results.
(define (run-calls-of reply)
  (let* ((calls (reply-calls reply))
         (value (and (pair? calls) (run-calls calls)))
         (results (if (list? value) (filter list? value) '())))
    (cond ((null? results))
          ((not (assoc-ref (car calls) 'id)) (report-results results))
          ((crowded? results) (fit-results results)))
    results))

(define no-room-stub
  "[This ran, but its result did not fit. If you need it, ask again, for fewer at a time.]")

(define stub-bytes 200)                 ; with the framing of its message

(define (result-bytes result) (string-bytes (assoc-ref result 'text "")))
(define (long-result? result) (> (result-bytes result) (* 2 stub-bytes)))

;; One result is capped so that it fits, but many together can fill any context.
(define (crowded? results)
  (and (pair? (cdr results))
       (> (fold + 0 (map result-bytes results)) (share-in-bytes 1/4 (current-model)))))

(define (room-for? bytes)
  (< (+ (context-tokens (current-model)) (/ bytes bytes-per-token))
     (* 15/16 (high-water (current-model)))))

;; The first long result always stays, so that asking again gets somewhere.
(define (fit-results results)
  (let leave-out ((last-first (reverse (filter long-result? results))))
    (cond ((room-for? 0) (postpone-compaction (current-model)))
          ((and (pair? last-first) (pair? (cdr last-first)))
           (elide-results (list (assoc-ref (car last-first) 'id)) no-room-stub)
           (leave-out (cdr last-first))))))

(define (report-results results)
  (define (report! result)
    (let* ((text (string-clip (assoc-ref result 'text) (+ (result-cap) stub-bytes)))
           (shown? (or (eq? result (car results))
                       (not (long-result? result))
                       (room-for? (+ (string-bytes text) (* stub-bytes (length results)))))))
      (add-message (concat nudge-mark "The result of " (assoc-ref result 'name) ":\n"
                           (if shown? text no-room-stub))
                   "result")))
  (for-each report! results)
  (when (and (crowded? results) (room-for? 0))
    (postpone-compaction (current-model))))
