;;; After each edit, lint the file and run the tests. What fails is joined to the edit's result, so
;;; the model needs no round to find out. Try it alone, or after --strategy architect.

(define (checks-for path)
  (if (string-suffix? ".py" path)
      (list (concat "ruff check -- " (shell-quote path)) "python3 -m pytest -xq")
      '()))

;; What COMMAND says if it fails, or #f.
(define (complaint command)
  (let ((result (use-tool "shell-exec" `((command . ,command)))))
    (and (not (eqv? (assoc-ref result 'exit) 0))
         (concat "\n\n`" command "` fails:\n" (assoc-ref result 'text)))))

(define (edit-and-check edit call args)
  (let ((result (edit args)))
    (if (equal? (assoc-ref result 'status) "ok")
        (with-text result (concat (assoc-ref result 'text)
                                  (or (any complaint (checks-for (assoc-ref args 'path))) "")))
        result)))

(for-each (lambda (tool)
            (wrap-tool! tool edit-and-check
                        `((doc . ,(lambda (old) (concat old " Then lints and tests."))))))
          '("fs-edit" "fs-write"))
