(define-command "hi" "greet" (lambda (name) (concat "Hello, " name)))
