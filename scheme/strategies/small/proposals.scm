;;; Short, narrow questions about one function. All begin alike, so the server's cache serves them.
;;; A question takes a suspect, the request, a line's index, and how often it has been asked. It
;;; gives the function's new code, or #f.

;; A longer body is never written afresh, and is shown only in part. Nor is a longer file shown.
(define longest-body 24)                ; lines
(define longest-file 1500)              ; bytes

;; The model may change one token, and only to something that has not been tried. Left free, a weak
;; model changes several things at once, or gives the same answer each time.
(define (change-a-token suspect request index time)
  (and-let* ((line (string-trim (list-ref (body-lines suspect) index)))
             (shown (shown-lines suspect index))
             (answers (assoc-ref suspect 'answers))
             (earlier (hash-table-ref/default answers index '()))
             (slots (open-slots line (concat (first (function-parts (assoc-ref suspect 'code)))
                                             "\n" (string-join shown "\n"))
                                earlier))
             ((pair? slots))
             (answer (ask-for-line suspect request 0 shown (blaming (as-asked line)) 'corrected_line
                                   `(pattern . ,(slots-pattern slots))))
             (change (changed-token slots answer)))
    (hash-table-set! answers index (cons change earlier))
    (with-line suspect index (with-token line change))))

(define (change-a-line suspect request index seed)
  (with-answer suspect index
               (ask-for-line suspect request seed (shown-lines suspect index)
                             (blaming (string-trim (list-ref (body-lines suspect) index)))
                             'corrected_line)))

(define (blaming line) (concat "This line has a bug: `" line "`"))

;; A model often leaves off the mark that ends a line.
(define (with-answer suspect index answer)
  (and answer
       (let ((ending (car (regexp-search "( ?[:{,;])?$" (list-ref (body-lines suspect) index)))))
         (with-line suspect index
                    (if (string-null? ending)
                        answer
                        (concat (regexp-replace "\\s*[:{,;]?\\s*$" answer "") ending))))))

;; A weak model copies the code that it is shown, bug and all, so the next two hide some of it.
(define (fill-a-gap suspect request index seed)
  (with-answer suspect index
               (ask-for-line suspect request seed
                             (shown-lines `((code . ,(with-line suspect index "<missing line>")))
                                          index)
                             "Write the missing line." 'missing_line)))

(define (write-afresh suspect request index seed)
  (and-let* ((lines (filter statement? (body-lines suspect)))
             ((<= 1 (length lines) longest-body))
             (indent (indent-of (car lines)))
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

;; The string that the model gives as KEY, which is held to the schema's RULES; or #f.
(define (ask-for-line suspect request seed lines question key . rules)
  (let* ((schema `((type . "object") (properties (,key (type . "string") ,@rules))
                   (required . ,(vector (symbol->string key)))))
         (reply (ask-proposer suspect request seed lines
                              (concat question "\nReply with {\"" key "\": \"...\"}")
                              `((schema . ,(json-emit schema)) (stop "}\n") (max-output . 70))))
         ;; The stop saves the blanks that a model may write after the object, but takes its brace.
         (answer (guard (not-json (#t #f)) (json-parse (regexp-replace "\\}?\\s*$" reply "}" 1)))))
    (and (list? answer) (string? (assoc-ref answer key)) (assoc-ref answer key))))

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
               (if (not (shown-whole? suspect))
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

;; Each question, with its share of a line's weight the first time that it is asked, the second, and
;; so on. Those about a whole function take the weight of its likeliest line.
(define line-questions
  `((,change-a-token 1 .6 .42 .3 .2 .14) (,change-a-line .36 .12) (,fill-a-gap .22)))

;; A model that is shown the whole file knows all that it needs to write a function. What it writes
;; freely is also less often a fluke that only the tests would accept.
(define (function-questions suspect)
  (if (shown-whole? suspect) `((,write-afresh 1.2 1.1 .5 .35 .25)) `((,write-afresh .45 .25))))

(define (shown-whole? suspect) (<= (string-bytes (assoc-ref suspect 'text)) longest-file))

;; Equal for two questions about a suspect that show the same code.
(define (view-of ask suspect index)
  (if (memq ask (list change-a-token change-a-line))
      (shown-lines suspect index)
      (list ask index)))

;; A long body is shown in fixed, overlapping parts, so that neighbouring lines share one.
(define (shown-lines suspect index)
  (let* ((lines (body-lines suspect))
         (code (filter code-line? lines))
         (step (quotient longest-body 2))
         (start (* step (quotient (count code-line? (take lines index)) step))))
    (if (<= (length code) longest-body)
        code
        (take-up-to (drop code (max 0 (- start 4))) (+ step 7)))))

(define (surroundings suspect)
  (string-replace (assoc-ref suspect 'text) (assoc-ref suspect 'code) ""))

(define (fenced text) (concat "```\n" (regexp-replace "^\\s*\n|\\s+$" text "") "\n```\n"))
