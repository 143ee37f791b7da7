;;; Short, narrow questions about one function. All begin alike, so the server's cache serves them.

;; A longer body is never written afresh, and is shown only in part. Nor is a longer file shown.
(define longest-body 24)                ; lines
(define lines-around-gap 12)
(define longest-file 1500)              ; bytes

;; The questions of one VISIT to a suspect, each with its number. A question takes the suspect, the
;; request and that number, and gives new code or #f. The smallest change is tried first.
(define (questions-for visit)
  `((,change-a-line ,visit)
    (,write-afresh ,visit)
    ,@(map (cut list fill-a-gap <>) (iota 4 (* visit 4)))))

(define (change-a-line suspect request seed)
  (and-let* ((lines (body-lines suspect))
             (ranked (ranked-lines suspect request))
             ((pair? ranked))
             (shown (lines-near lines (list-ref ranked (modulo seed (length ranked))) longest-body))
             (choices (delete-duplicates (map string-trim (filter statement? shown))))
             (edit (ask-for-fields
                    suspect request seed shown
                    "One line has a bug. Reply with {\"line\": \"...\", \"corrected\": \"...\"}"
                    `((line (enum . ,(list->vector choices))) (corrected (type . "string")))))
             (index (find (lambda (index)
                            (equal? (string-trim (list-ref lines index)) (assoc-ref edit 'line)))
                          ranked)))
    (with-line suspect index (assoc-ref edit 'corrected))))

;; A weak model copies the code that it is shown, bug and all, so the next two hide some of it.
(define (fill-a-gap suspect request rank)
  (and-let* ((ranked (ranked-lines suspect request))
             ((< rank (length ranked)))
             (index (list-ref ranked rank))
             (edit (ask-for-fields
                    suspect request 0
                    (lines-near (replace-line (body-lines suspect) index "<missing line>") index
                                lines-around-gap)
                    "Write the missing line. Reply with {\"missing_line\": \"...\"}"
                    '((missing_line (type . "string"))))))
    (with-line suspect index (assoc-ref edit 'missing_line))))

(define (write-afresh suspect request seed)
  (and-let* ((lines (filter statement? (body-lines suspect)))
             ((<= 1 (length lines) longest-body))
             (indent (car (regexp-search "^[ \t]*" (car lines))))
             (reply (ask-proposer suspect request seed (list (concat indent "..."))
                                  (concat "Write the function `" (assoc-ref suspect 'name) "` in "
                                          "full. Reply with one code block, with no comments, "
                                          "docstring or tests.")
                                  `((stop "\n```\n") (max-output . ,(* 12 longest-body)))))
             (written (find (lambda (one) (equal? (assoc-ref one 'name) (assoc-ref suspect 'name)))
                            (functions-in (regexp-replace "```.*" reply "")))))
    (with-body suspect
               (concat (missing-imports reply suspect indent)
                       (regexp-replace (concat "\n" (assoc-ref written 'margin) "(?=.)")
                                       (third (function-parts (assoc-ref written 'code)))
                                       (concat "\n" (assoc-ref suspect 'margin)))))))

;; Only the function changes, so what a reply imports above it goes inside, as Python allows.
(define (missing-imports reply suspect indent)
  (apply concat (filter-map (match-lambda
                              ((line) (and (not (string-contains (surroundings suspect) line))
                                           (concat "\n" indent line))))
                            (regexp-search-all "(?m)^(?:from \\S+ )?import [\\w., ]+$" reply))))

;; The reply as an alist of strings, one for each of PROPERTIES; or #f.
(define (ask-for-fields suspect request seed lines question properties)
  (let* ((keys (map car properties))
         (schema `((type . "object") (properties . ,properties)
                   (required . ,(list->vector (map symbol->string keys)))))
         (reply (ask-proposer suspect request seed lines question
                              `((schema . ,(json-emit schema)) (stop "}\n") (max-output . 100))))
         ;; The stop saves the blanks that a model may write after the object, but takes its brace.
         (answer (guard (not-json (#t #f)) (json-parse (regexp-replace "\\}?\\s*$" reply "}" 1)))))
    (and (list? answer) (every (lambda (key) (string? (assoc-ref answer key))) keys) answer)))

;; Ask QUESTION about the suspect, with LINES for its body.
(define (ask-proposer suspect request seed lines question options)
  (match-let (((signature docstring _) (function-parts (assoc-ref suspect 'code)))
              (test (assoc-ref suspect 'test)))
    (with-folded-context ("You are an expert programmer." "proposer")
      (add-message
       (concat (string-clip request 400) "\n"
               (if test
                   (concat "The failing test:\n"
                           (fenced (concat (string-clip (failing-lines test) 400) "\n"
                                           (assoc-ref test 'said))))
                   "")
               "From " (assoc-ref suspect 'path) ":\n"
               (if (> (string-bytes (assoc-ref suspect 'text)) longest-file)
                   (concat (as-prose (concat (assoc-ref suspect 'comments) docstring)) "\n"
                           (fenced (string-join (cons signature lines) "\n")))
                   (fenced (string-join `(,(string-trim (surroundings suspect))
                                          ,(concat signature docstring) ,@lines)
                                        "\n")))
               question))
      (ask-for-text "control"
                    `((seed . ,seed) (temperature . ,(if (zero? seed) 0.2 0.9)) ,@options)))))

;; Shown as comments, documentation would be copied into the reply, at twice the cost of reading it.
(define (as-prose comments)
  (string-clip (string-trim (regexp-replace "(^|\n)[\\s/*#]*|\"\"\"" comments " ")) 320))

;; The line of TEST that failed, and those near it that set the scene.
(define (failing-lines test)
  (string-join (filter (lambda (line)
                         (or (equal? line (assoc-ref test 'line))
                             (and (statement? line) (not (regexp-search "assert|expect" line)))))
                       (string-lines (assoc-ref test 'around)))
               "\n"))

;; The indexes of the body's statements: first those that the failure passed through, then those
;; that share most words with the test, then those with most operators.
(define (ranked-lines suspect request)
  (let* ((test (assoc-ref suspect 'test))
         (words (word-set (concat request " " (if test (assoc-ref test 'said) ""))))
         (lines (body-lines suspect)))
    (define (weight line)
      (+ (if (member (string-trim line) (assoc-ref suspect 'traced)) 100 0)
         (* 2 (count (lambda (found) (hash-table-exists? words (car found)))
                     (regexp-search-all "\\w{4,}" line)))
         (length (regexp-search-all "[-+*/%<>!&|]+=?|==|\\b(?:\\d+|and|or|not)\\b" line))))
    (map cdr (list-sort (lambda (a b) (> (car a) (car b)))
                        (filter-map (lambda (line index)
                                      (and (statement? line) (cons (weight line) index)))
                                    lines (iota (length lines)))))))

(define (statement? line)
  (and (regexp-search "\\w" line)
       (not (regexp-search "^\\s*(#|//|/\\*|\\* |\\W*(else|try|finally|end)\\W*$)" line))))

(define (lines-near lines index count)
  (take-up-to (drop lines (max 0 (min (- index (quotient count 2)) (- (length lines) count))))
              count))

;; A body begins with the end of the line before it.
(define (body-lines suspect)
  (cdr (string-split (third (function-parts (assoc-ref suspect 'code))) "\n")))

(define (replace-line lines index text)
  (let-values (((before rest) (split-at lines index)))
    `(,@before ,(concat (car (regexp-search "^[ \t]*" (car rest))) (string-trim text))
               ,@(cdr rest))))

(define (with-line suspect index text)
  (with-body suspect (string-join (cons "" (replace-line (body-lines suspect) index text)) "\n")))

;; The signature and the docstring stay the user's.
(define (with-body suspect body)
  (match-let (((signature docstring _) (function-parts (assoc-ref suspect 'code))))
    (concat signature docstring body)))

(define (surroundings suspect)
  (string-replace (assoc-ref suspect 'text) (assoc-ref suspect 'code) ""))

(define (fenced text) (concat "```\n" (regexp-replace "^\\s*\n|\\s+$" text "") "\n```\n"))
