;;; --strategy fallback: when the conversation's model is rate-limited, out of quota or down,
;;; go straight on with the next model labelled `fallback`. That model is sent the whole
;;; conversation. The next turn starts on the conversation's model again.

(define (model-unavailable? failure)
  (memq (error-kind failure) '(rate-limit quota server unreachable slip)))

(define-around (run-rounds inner model . rest)
  (define (without-retries model)
    (apply inner model (cons '(retry . #f) (optional-arg rest 0 '()))
           (if (pair? rest) (cdr rest) '())))
  (let try ((model model)
            (spares (if (equal? model "control") (delete "control" (model-names "fallback")) '())))
    (if (null? spares)
        (apply inner model rest)              ; the last one waits and retries as usual
        (guard (failure ((model-unavailable? failure)
                         (log-note (concat "Falling back from " model " to " (car spares) ": "
                                           (error-text failure)))
                         (try (car spares) (cdr spares))))
          (without-retries model)))))
