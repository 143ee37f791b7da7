;;; Hooks. They can refuse more, never allow more: a call that every hook lets through still
;;; passes the approvals, the sandbox and the limits, which are not written in Scheme.

(define hook-table
  (map list '(before-turn before-round after-round before-tool after-tool)))

;;> Have PROCEDURE called at the point NAME, after any that were added before it.
;;>
;;> - `before-turn`: `(request)`, before `agent-turn`
;;> - `before-round`: `()`, before `run-rounds` asks the model
;;> - `after-round`: `(reply results)`, once the reply's calls all have results
;;> - `before-tool`: `(call)`, before `run-calls` runs it
;;> - `after-tool`: `(call result)`; use `after-round` to add a message
;;>
;;> Helpers run the round and tool hooks too. A hook's value is ignored: to object, `refuse`.
(define (add-hook! name procedure)
  (let ((hook (assq name hook-table)))
    (unless hook
      (raise-error 'usage (concat "no hook is named " name "; there are " (map car hook-table))))
    (unless (procedure? procedure)
      (raise-error 'usage "add-hook! takes a hook's name, then a procedure"))
    (set-cdr! hook (append (cdr hook) (list procedure)))))

(define (hooked? name)
  (pair? (cdr (assq name hook-table))))

;;> Call each procedure of the hook NAME with ARGUMENTS.
(define (run-hook name . arguments)
  (for-each (lambda (procedure) (apply procedure arguments))
            (cdr (assq name hook-table))))

;;> Object, from inside a hook. In `before-tool` the call is not run and the model is told
;;> REASON. In any other hook the turn, or the helper's work, ends with that error.
(define (refuse reason)
  (raise-error 'refused reason))
