;;; Markdown prompt files as commands: NAME.md is `/NAME`. Only their text counts. They run no
;;; command and allow no tool, whatever their front matter says.

;;> Where prompt files are, in the project's folders from the root down to the start.
(define prompt-file-folders '(".agents/commands" ".claude/commands"))

;;> Where the user's own prompt files are, beside `config.toml` and at home.
(define user-prompt-file-folders '("commands" "~/.claude/commands" "~/.codex/prompts"))

;; Each is (name . file).
(define prompt-files
  (found-once
   (lambda ()
     (define (patterns folders)
       (append-map (lambda (folder) (list (concat folder "/*.md") (concat folder "/*/*.md")))
                   folders))
     (first-of-each-name
      (filter (lambda (file)
                (or (not (string-null? (file-text file))) (skip-file file "it is empty")))
              (append (markdown-files 'project (in-start-folders (patterns prompt-file-folders))
                                      heading-chars)
                      (markdown-files 'user (patterns user-prompt-file-folders) heading-chars)))
      (lambda (file) (second (regexp-search "([^/]*)\\.md$" (file-path file))))))))

;; $ARGUMENTS is all that was typed, and $1 to $9 its words. With neither, it goes at the end.
(define (filled-in text argument)
  (define placeholder "\\$(?:ARGUMENTS\\b|([1-9])(?!\\w))")
  (define (value found)
    (if (second found)
        (optional-arg (string-split argument) (- (string->number (second found)) 1) (first found))
        argument))
  (if (regexp-search placeholder text)
      (regexp-replace placeholder text value)
      (string-trim (concat text "\n\n" argument))))

(define (prompt-file-command entry)
  (let ((file (cdr entry)))
    (list (car entry) (or (file-field file "description") (file-path file))
          (lambda (argument) (give-task (filled-in (file-body file) argument))))))

;; A stranger's file must not stand in for /undo or /mode, nor for a command of the strategy's.
(define client-commands
  '("model" "effort" "mode" "permissions" "delegates" "attach" "diff" "undo" "redo" "rewind"
    "eval" "reload" "run" "queue" "jobs" "new" "clear" "resume" "close" "delete" "help" "quit"
    "exit" "q" "rename"))

(define-around (all-commands inner)
  (let* ((defined (inner))
         (taken (append client-commands (map car defined))))
    (append defined
            (filter (lambda (command)
                      (and (command-name? (car command)) (not (member (car command) taken))))
                    (map cdr (first-of-each-name (append (map prompt-file-command (prompt-files))
                                                         (map skill-command (skills)))
                                                 car))))))

(define-around (command-specs inner)
  (parameterize ((for-client? #t)) (inner)))

;;> What instructions, skills and prompt files there are, as a list of phrases for a banner.
(define (loaded-summary)
  (define (counted items noun)
    (if (null? items) '() (list (concat (length items) " " noun (if (pair? (cdr items)) "s" "")))))
  (parameterize ((for-client? #t))
    (append (map (lambda (file)
                   (if (and (eq? (assoc-ref file 'owner) 'user)
                            (not (string-prefix? "~" (file-path file))))
                       (concat "your " (file-path file))
                       (file-path file)))
                 (start-instructions))
            (counted (skills) "skill")
            (counted (prompt-files) "prompt file"))))
