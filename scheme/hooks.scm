;;; Hooks. They can refuse more, never allow more: a call that every hook lets through still
;;; passes the approvals, the sandbox and the limits, which are not written in Scheme.

(define hook-arguments
  '((before-turn request) (before-answer request answer) (after-turn request answer)
    (before-round) (after-round reply results) (before-tool call) (after-tool call result)
    (after-compact note)))

(define hook-table (map (lambda (hook) (list (car hook))) hook-arguments))

;;> Have PROCEDURE called at the point NAME, after any that were added before it.
;;>
;;> - `before-turn`: `(request)`, before `agent-turn`
;;> - `before-answer`: `(request answer)`, once `agent-turn` has returned and --until has passed
;;> - `after-turn`: `(request answer)`, last of all; ANSWER is #f if the task ended in an error
;;> - `before-round`: `()`, before `run-rounds` asks the model
;;> - `after-round`: `(reply results)`, once the reply's calls all have results
;;> - `before-tool`: `(call)`, before `run-calls` runs it
;;> - `after-tool`: `(call result)`; use `after-round` to add a message
;;> - `after-compact`: `(note)`, in the new context, where it can add what must not be lost
;;>
;;> Helpers run the last five too. A hook's value is ignored: to object, `refuse`.
(define (add-hook! name procedure)
  (let* ((hook (hook-named name))
         (arguments (assoc-ref hook-arguments name)))
    (unless (and (procedure? procedure) (procedure-takes? procedure (length arguments)))
      (raise-error 'usage (concat "a " name " hook is written (lambda " arguments " ...)")))
    (set-cdr! hook (append (cdr hook) (list procedure)))))

;;> Take PROCEDURE, which must be the very one that was added, off the hook NAME.
(define (remove-hook! name procedure)
  (let ((hook (hook-named name)))
    (unless (memq procedure (cdr hook))
      (raise-error 'usage (concat "that procedure is not on the hook " name
                                  "; give it a name, and add and remove it by that name")))
    (set-cdr! hook (delete procedure (cdr hook) eq?))))

(define (hook-named name)
  (or (assq name hook-table)
      (raise-error 'usage (concat "no hook is named " name "; there are " (map car hook-table)))))

(define (hooks-on name) (cdr (hook-named name)))

;;> Call each procedure of the hook NAME with ARGUMENTS.
(define (run-hook name . arguments)
  (let next ((procedures (hooks-on name)))
    (when (pair? procedures)
      (apply (car procedures) arguments)
      (next (cdr procedures)))))

;;> Object, from inside a hook. In `before-tool` the call is not run, and in `before-answer` the
;;> work goes on; either way the model is told REASON. In any other hook the turn, or the helper's
;;> work, ends with that error.
(define (refuse reason)
  (raise-error 'refused reason))
