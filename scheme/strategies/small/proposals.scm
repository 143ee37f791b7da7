;;; Short, narrow questions. Each is asked several times on one prefix, which the server caches.

(define line-samples 4)
(define rewrite-samples 3)

;; A longer function is never written afresh, and a longer file is not shown whole.
(define longest-rewrite 30)             ; lines
(define longest-file 2500)              ; bytes

;; New code for SUSPECT that WORKS?, or #f. The smaller change is tried first.
(define (propose suspect request failure pass works?)
  (or (change-a-line suspect request failure pass works?)
      (and (<= (length (lines-of (assoc-ref suspect 'code))) longest-rewrite)
           (write-afresh suspect pass works?))))

(define (change-a-line suspect request failure pass works?)
  (let* ((code (assoc-ref suspect 'code))
         (choices (delete-duplicates (remove string-null? (map string-trim (lines-of code)))))
         (schema `((type . "object")
                   (properties (line (enum . ,(list->vector choices))) (corrected (type . "string")))
                   (required . #("line" "corrected")))))
    (sample line-samples pass
            (concat (fenced (surroundings suspect code)) request "\n" (fenced (gist failure))
                    "One line has a bug. Reply with {\"line\": \"...\", \"corrected\": \"...\"}")
            `((schema . ,(json-emit schema)) (max-output . 100))
            (lambda (reply)
              (let ((edit (guard (not-json (#t #f)) (json-parse reply))))
                (and (list? edit)
                     (replace-line code (assoc-ref edit 'line) (assoc-ref edit 'corrected)))))
            works?)))

;; A weak model copies the code that it is shown, bug and all, so here it sees only the outside.
(define (write-afresh suspect pass works?)
  (match (regexp-search "^([ \t]*).*(?:\n\\s*\"\"\"(?s:.*?)\"\"\")?" (assoc-ref suspect 'code))
    ((head margin)
     (sample rewrite-samples pass
             (concat (fenced (surroundings suspect (concat head "\n" margin "    ...")))
                     "It is tested like this:\n"
                     (fenced (string-clip (string-join (assoc-ref suspect 'uses) "\n") 500))
                     "Write the function `" (assoc-ref suspect 'name) "` in full. "
                     "Reply with one code block, with no comments or tests.")
             `((stop "\n```\n") (max-output . ,(* 12 longest-rewrite)))
             (lambda (reply)
               (match (regexp-search definition-pattern (regexp-replace "```.*" reply ""))
                 ((code indent . _) (regexp-replace (concat "(?m)^" indent "(?=.)") code margin))
                 (#f #f)))
             works?))))

;; Ask QUESTION up to COUNT times, until the code that READ-CODE finds in a reply WORKS?.
(define (sample count pass question options read-code works?)
  (any (lambda (seed)
         (let ((code (read-code
                      (with-folded-context ("You are an expert programmer." "proposer")
                        (add-message question)
                        (ask-for-text "control"
                                      `((seed . ,seed) (temperature . ,(if (zero? seed) 0.2 0.9))
                                        ,@options))))))
           (and code (works? code) code)))
       (iota count (* pass count))))

(define (replace-line code old new)
  (let-values (((before rest) (break (lambda (line) (equal? (string-trim line) old))
                                     (lines-of code))))
    (and (pair? rest)
         (string? new)
         (string-join `(,@before ,(string-replace (car rest) old (string-trim new)) ,@(cdr rest))
                      "\n"))))

;; The suspect's file with CODE in the function's place, or CODE alone if the file is long.
(define (surroundings suspect code)
  (let ((text (assoc-ref suspect 'text)))
    (if (> (string-bytes text) longest-file)
        code
        (string-replace text (assoc-ref suspect 'code) code))))

;; Reading costs a small model as much as writing, so rules, carets and repeats are left out.
(define (gist failure)
  (let ((lines (delete-duplicates (filter (lambda (line) (regexp-search "\\w" line))
                                          (take-up-to (map string-trim (lines-of failure)) 200)))))
    (string-clip (regexp-replace "/(?:[\\w.-]+/)+" (string-join lines "\n") "") 500)))

(define (lines-of text) (string-split text "\n"))
(define (fenced text) (concat "```\n" (regexp-replace "^\\s*\n|\\s+$" text "") "\n```\n"))
