;;; A permission policy: allow, ask and deny, decided in Scheme.
;;;
;;; Use it in auto mode, where the core asks about no sandboxed command, so that every question is
;;; this file's. What it lets pass still meets the sandbox and the rules in config.toml.

(define allowed '("ls" "cat" "grep" "head" "tail" "git status" "git diff" "git log" "make test"))
(define denied '("sudo" "git push --force" "git push -f" "terraform destroy"))

;; Edits in these folders ask, and any other edit goes ahead.
(define careful-folders '("migrations/" "deploy/"))

(define (judge-command call command)
  (cond ((matching-rule command denied)
         => (lambda (rule) (refuse (concat "this project's policy forbids " rule))))
        ((rules-cover command allowed) 'pass)
        (else (confirm-call call "The policy does not list it."))))

(define (judge-edit call path)
  (when (any (lambda (folder) (string-contains path folder)) careful-folders)
    (confirm-call call (concat "The policy guards " path "."))))

(add-hook! 'before-tool
  (lambda (call)
    (cond ((call-command call) => (lambda (command) (judge-command call command)))
          ((member (assoc-ref call 'name) '("fs-write" "fs-edit"))
           (judge-edit call (assoc-ref (call-args call) 'path))))))

;; Whatever is not allowed asks already, so a push need not ask twice.
(set! irreversible-commands '())
