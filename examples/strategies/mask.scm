;;; Observation masking: the model keeps its own words and calls, but only the newest results.
;;; Old results go in batches, since each change to the history restarts the prompt cache.

(define results-kept 10)
(define mask-batch 10)

;; The ids of the results that are still shown, newest first.
(define unmasked '())

;; A failure is short, and worth remembering.
(define (worth-masking? result)
  (and (assoc-ref result 'id)
       (not (result-failed? result))
       (> (string-bytes (assoc-ref result 'text)) 200)))

(add-hook! 'after-round
  (lambda (reply results)
    (unless (assoc-ref (context-info) 'helper)
      (set! unmasked (append-reverse (map (lambda (result) (assoc-ref result 'id))
                                          (filter worth-masking? results))
                                     unmasked))
      ;; This round's results stay, however many they are: the model has not seen them yet.
      (let ((kept (max results-kept (length results))))
        (when (>= (length unmasked) (+ kept mask-batch))
          (elide-results (drop unmasked kept) "[An old result. Ask again if you need it.]")
          (set! unmasked (take unmasked kept)))))))
