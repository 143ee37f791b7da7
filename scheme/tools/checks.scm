;;; Formatters and checkers that run after each edit. What they newly say joins the edit's result.

;;> `(check-after-edit! glob command)` run COMMAND before and after a model edits a file that
;;> matches GLOB, such as "*.{js,ts}", and tell the model of the complaints that are new. GLOB reads
;;> as in `glob-matches`, from the project's root. `{}` in COMMAND stands for the file. It should
;;> print one complaint a line, and fail if there are any.
(define (check-after-edit! glob command)
  (set! edit-checkers (append edit-checkers (list (edit-rule glob command))))
  (when (null? (cdr edit-checkers)) (add-hook! 'before-tool remember-complaints)))

;;> Likewise, but COMMAND may change the file. It runs only after the edit, and before the checks.
(define (format-after-edit! glob command)
  (set! edit-formatters (append edit-formatters (list (edit-rule glob command)))))

(define edit-checkers '())
(define edit-formatters '())
(define (edits-checked?) (or (pair? edit-checkers) (pair? edit-formatters)))

;;> WORD, quoted so that a shell takes it as one word whatever it holds.
(define (shell-quote word)
  (concat "'" (string-replace word "'" "'\\''") "'"))

(define (edit-rule glob command)
  (glob-matches glob "")                ; so that a bad glob is an error where it is written
  (cons glob command))

;; Those of RULES that apply to the file which CALL edits, as command lines.
(define (commands-for call rules)
  (let* ((path (and (pair? rules) (member (assoc-ref call 'name) '("fs-edit" "fs-write"))
                    (string-arg call 'path)))
         (from-root (and path (path-from-root path))))
    (filter-map (lambda (rule)
                  (and path (glob-matches (car rule) from-root)
                       (string-replace (cdr rule) "{}"
                                       (shell-quote (regexp-replace "^-" path "./-")))))
                rules)))

(define (run-check command)
  (let ((result (call-tool "shell-exec" `((command . ,command)) '((max-bytes . 1000000)))))
    (when (memv (assoc-ref result 'exit) '(#f 126 127))
      (log-note (concat "`" command "` could not run: "
                        (string-take (assoc-ref result 'text) 300))))
    result))

(define (complaints command)
  (let ((result (run-check command)))
    (if (memv (assoc-ref result 'exit) '(#f 0 126 127))
        '()
        (string-lines (assoc-ref result 'text)))))

;; For each edit that is about to run, (call . the complaints of each checker).
(define earlier-complaints '())
(add-hook! 'before-turn (lambda (request) (set! earlier-complaints '())))

(define (remember-complaints call)
  (let ((found (map complaints (commands-for call edit-checkers))))
    (when (pair? found) (set! earlier-complaints (alist-cons call found earlier-complaints)))))

;; Lines are compared without their numbers, since an edit moves the old complaints.
(define (new-lines before after)
  (let ((counts (make-hash-table)))
    (define (count! line step)
      (let ((key (regexp-replace "[0-9]+" line "")))
        (hash-table-update!/default counts key (lambda (count) (+ count step)) 0)
        (hash-table-ref counts key)))
    (for-each (lambda (line) (count! line 1)) before)
    (filter (lambda (line) (and (negative? (count! line -1)) (not (string-blank? line)))) after)))

(define (report-on-edit call)
  (define (formatting command)
    (match (assoc-ref (run-check command) 'diff)
      (#f "")
      (diff (concat "\n\nThen `" command "` changed it:\n" (string-clip diff 2000)))))
  (define (checking command before)
    (match (new-lines before (complaints command))
      (() "")
      (lines (concat "\n\nNew from `" command "`:\n" (string-clip (string-join lines "\n") 2000)))))
  (let ((before (assq call earlier-complaints)))
    (set! earlier-complaints (delete before earlier-complaints eq?))
    (string-join (append (map formatting (commands-for call edit-formatters))
                         (map checking (commands-for call edit-checkers)
                              (if before (cdr before) '())))
                 "")))

(define (with-edit-report call result)
  (match (if (and (edits-checked?) (equal? (assoc-ref result 'status) "ok"))
             (report-on-edit call)
             "")
    ("" result)
    (report (with-text result (concat (assoc-ref result 'text) report)))))
