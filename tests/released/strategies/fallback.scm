;;; --strategy fallback: when the conversation's model is rate-limited, out of quota or down,
;;; go straight on with the next model labelled `fallback`. That model is sent the whole
;;; conversation. The next turn starts on the conversation's model again.

(define (model-unavailable? failure)
  (memq (error-kind failure) '(rate-limit quota server unreachable slip)))

(define (agent-turn request)
  (let try ((model "control") (spares (delete "control" (model-names "fallback"))))
    (if (null? spares)
        (run-rounds model)                    ; the last one waits and retries as usual
        (guard (failure ((model-unavailable? failure)
                         (log-note (concat "Falling back from " model " to " (car spares) ": "
                                           (error-text failure)))
                         (try (car spares) (cdr spares))))
          (run-rounds model '((retry . #f)))))))
