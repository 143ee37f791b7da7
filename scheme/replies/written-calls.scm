;;; Finding tool calls in a reply's text: `<tool_call>` around JSON, `<function=NAME>` around
;;; parameters, and JSON that is bare or fenced.

;;> The first run of calls that TEXT holds, or #f. It is an alist: `calls`, each `(name json-text)`,
;;> and none if they cannot be read; the text `before` and `after` them; and `doubt`. That is `some`
;;> or `much` if they may be only quoted. Such calls never run: the model is asked what it meant,
;;> and with much doubt its next reply may stand as the answer.
(define (written-calls text)
  (and (or (has-tag? text) (has-arguments? text))
       (let next ((lines (string-split text "\n")) (earlier '()) (fenced? #f))
         (and (pair? lines)
              (or (and (not fenced?) (calls-from lines earlier))
                  (next (cdr lines) (cons (car lines) earlier)
                        (if (fence? (car lines)) (not fenced?) fenced?)))))))

(define (has-tag? text)
  (or (string-contains text "<tool_call>") (string-contains text "<function=")))

(define (has-arguments? text)
  (or (string-contains text "\"arguments\"") (string-contains text "\"parameters\"")))

(define (fence? line)
  (let ((line (string-trim line)))
    (or (string-prefix? "```" line) (string-prefix? "~~~" line))))

;; What can stand around and between calls.
(define call-wrapping
  "(?:\\s|</?tool_call>|\\[TOOL_CALLS\\]|<\\|python_tag\\|>|(?:```|~~~)\\w*|[\\[\\],])*+")

(define json-call-start
  (string-append call-wrapping
                 "\\{\\s*(?:\"(?:id|type)\":\\s*\"[^\"]*\",\\s*)*(?:\"function\":\\s*\\{\\s*)?"
                 "(?:\"name\":\\s*\"[^\"]*\",\\s*\"(?:arguments|parameters)\"|\"arguments\":)"))

;; A tag outside backticks, and what precedes it on its line. A tag and then a word is prose.
(define tag-in-line
  (string-append "^((?:[^`]|`++[^`]*+`++)*?)"
                 "(?:<tool_call>(?:\\s*[{<\\[]|[\\w-]*\\s*$)|<function=[\\w.-]+>\\s*(?:<|$))"))

;; The calls that begin in the first of LINES, or #f. EARLIER is the lines above, in reverse.
(define (calls-from lines earlier)
  (let ((line (car lines)))
    (define (found lead doubt-of)
      (let-values (((calls after)
                    (read-calls (string-copy (string-join lines "\n") (string-length lead)))))
        (let ((before (string-join (reverse (cons lead earlier)) "\n")))
          `((calls . ,calls) (before . ,before) (after . ,after)
            (doubt . ,(doubt-of (string-blank? before) calls (string-null? after)))))))
    (define (opens-with? pattern)
      (let ((head (string-join (take-up-to lines 8) "\n")))
        (and (or (has-tag? head) (has-arguments? head)) (regexp-search (concat "^" pattern) head))))
    (cond ((fence? line)
           (cond ((opens-with? ".*\\s*<(?:tool_call>|function=)")
                  (found "" (lambda (first? calls last?) (and (not (and first? last?)) 'much))))
                 ((opens-with? json-call-start)
                  (found "" (lambda (first? calls last?)
                              (json-doubt (and first? last?) calls last?))))
                 (else #f)))
          ((and (has-tag? line) (regexp-search tag-in-line line))
           => (lambda (tag)
                (found (second tag)
                       (lambda _ (and (not (regexp-search "^ {0,3}$|^[^>].*[.!]$" (second tag)))
                                      'much)))))
          ((and (member (string-take line 1) '("{" "[" "<")) (opens-with? json-call-start))
           (found "" json-doubt))
          (else #f))))

;; JSON with a name and arguments can be the very thing that the user asked for.
(define (json-doubt alone? calls last?)
  (cond ((not (every (lambda (call) (tool-spec (first call))) calls)) 'much)
        (alone? #f)
        ((and last? (pair? calls)) 'some)
        (else 'much)))

;; Two values: the calls with which TEXT begins, and the rest of it.
(define (read-calls text)
  (let next ((text text) (calls '()))
    (let ((rest (second (regexp-search (concat "(?s)^" call-wrapping "(.*)") text))))
      (match (or (read-xml-call rest) (read-json-call rest))
        ((call . rest) (next rest (cons call calls)))
        (#f (values (reverse calls) (if (null? calls) "" rest)))))))

(define xml-parameter "(?s)<parameter=([^>\\s]+)>\r?\n?(.*?)\r?\n?</parameter>")
(define json-token "(?s)\"(?:[^\"\\\\]++|\\\\.)*+\"|[{}]|[^{}\"]+")

;; Each reader gives a pair of the call with which TEXT begins and the rest of TEXT, or #f.

(define (read-xml-call text)
  (match (regexp-search "(?s)^<function=([^>\\s]+)>(.*?)</function>(.*)" text)
    ((_ name body rest)
     (let ((parameters (regexp-search-all xml-parameter body)))
       (and (= (length parameters) (- (length (string-split body "<parameter=")) 1))
            (cons (list name (if (string-prefix? "{" (string-trim body))
                                 (string-trim body)
                                 (json-emit (map (lambda (found) (xml-argument name (cdr found)))
                                                 parameters))))
                  rest))))
    (#f #f)))

;; XML has only text, so the tool's schema says which values are JSON.
(define (xml-argument tool key-and-text)
  (let* ((key (string->symbol (first key-and-text)))
         (text (second key-and-text))
         (schema (json-parse (assoc-ref (or (tool-spec tool) '()) 'schema "{}")))
         (type (assoc-ref (assoc-ref (assoc-ref schema 'properties '()) key '()) 'type "string")))
    (cons key (if (equal? type "string") text (guard (not-json (#t text)) (json-parse text))))))

(define (read-json-call text)
  (let* ((tokens (and (string-prefix? "{" text) (first-object-tokens text)))
         (object (and tokens (guard (not-json (#t #f))
                               (json-parse (string-join (map escape-line-ends tokens) "")))))
         (call (and object (assoc-ref object 'function object)))
         (name (and (list? call) (assoc-ref call 'name))))
    (and (string? name)
         (let ((args (or (assoc-ref call 'arguments) (assoc-ref call 'parameters '()))))
           (cons (list name (if (string? args) args (json-emit args)))
                 (string-copy text (string-length (string-join tokens ""))))))))

;; The strings, braces and other stretches of the JSON object with which TEXT begins, or #f.
(define (first-object-tokens text)
  (let next ((tokens (map car (regexp-search-all json-token text))) (depth 0) (taken '()))
    (cond ((and (zero? depth) (pair? taken)) (reverse taken))
          ((null? tokens) #f)
          (else (next (cdr tokens)
                      (+ depth (cond ((equal? (car tokens) "{") 1)
                                     ((equal? (car tokens) "}") -1)
                                     (else 0)))
                      (cons (car tokens) taken))))))

;; Models often leave raw line ends and tabs in a string, where JSON forbids them.
(define (escape-line-ends token)
  (if (string-prefix? "\"" token)
      (fold (lambda (pair token) (string-replace token (car pair) (cdr pair)))
            token
            '(("\n" . "\\n") ("\r" . "\\r") ("\t" . "\\t")))
      token))
