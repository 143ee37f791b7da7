;;; --strategy route: the conversation's model plans, the model labelled `worker` does the work,
;;; and one labelled `strong` takes over if that goes wrong.
;;; Redefine `route-rule`, `diverged?` or `stronger-model` to change who is picked, and when.

(define (agent-turn request)
  (route request))
