;;; /shell, which the chat also runs for a line that begins with "!".

;;> How much of the output of /shell goes into the conversation, in bytes.
(define shell-output-bytes 8000)

(define-command "shell" "run a command, and let the model see its output; also !COMMAND"
  (lambda (command)
    (when (string-blank? command)
      (raise-error 'usage "/shell takes a command, as in /shell git status"))
    (let ((result (call-tool "shell-exec" `((command . ,command))
                             `((max-bytes . ,shell-output-bytes)))))
      (unless (equal? (assoc-ref result 'status) "declined")
        (add-message (concat "The user ran this command:\n$ " command "\n" (assoc-ref result 'text))
                     "shell"))
      #t)))
