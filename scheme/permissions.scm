;;; Asking about a call. Like every hook, this can have more asked, and never allows more.

;;> In a `before-tool` hook: ask the user whether CALL may run, giving REASON, and `refuse` it on
;;> a no. The core does not ask again about that one run of a command that the user allows here.
(define (confirm-call call reason)
  (let ((objection (ask-about-call call reason)))
    (when objection (refuse objection))))

;;> The command line of CALL if it is to `shell-exec`, and otherwise #f.
(define (call-command call)
  (and (equal? (assoc-ref call 'name) "shell-exec") (string-arg call 'command)))

;;> Rules for the commands that change something outside this computer, which no checkpoint can
;;> take back. They ask in every mode. Add to the list or shorten it with `set!`.
(define irreversible-commands
  '("git push" "git send-email"
    "gh pr create" "gh pr merge" "gh release create" "gh release delete" "gh repo delete"
    "npm publish" "npm unpublish" "pnpm publish" "yarn publish" "yarn npm publish" "bun publish"
    "twine upload" "uv publish" "poetry publish" "hatch publish" "cargo publish" "cargo yank"
    "gem push" "mvn deploy" "docker push" "podman push"
    "terraform apply" "terraform destroy" "tofu apply" "tofu destroy" "pulumi up" "pulumi destroy"
    "kubectl apply" "kubectl delete" "helm install" "helm upgrade" "helm uninstall"))

;;> The `before-tool` hook that asks about `irreversible-commands`.
(define (confirm-irreversible call)
  (let* ((command (call-command call))
         (rule (and command (matching-rule command irreversible-commands))))
    (when rule
      (confirm-call call (concat "Undo cannot take back `" rule "`.")))))

(add-hook! 'before-tool confirm-irreversible)
