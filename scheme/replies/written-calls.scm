;;; Finding tool calls in a reply's text: `<tool_call>` around JSON, `<function=NAME>` around
;;; parameters, Mistral's `[TOOL_CALLS]`, and JSON that is bare or fenced.

;;> The first run of calls that TEXT holds, or #f. It is an alist: `calls`, each `(name json-text)`,
;;> and none if they cannot be read; the text `before` and `after` them; and `doubt`. That is `some`
;;> or `much` if they may be only quoted. Such calls never run: the model is asked what it meant,
;;> and with much doubt its next reply may stand as the answer.
(define (written-calls text)
  (match (and (any (lambda (mark) (string-contains text mark))
                   '("<tool_call>" "<function=" "[TOOL_CALLS]" "\"arguments\"" "\"parameters\""))
              (regexp-search first-call text))
    ((from-call fenced-tag fenced-json tag)
     (let*-values (((calls after) (read-calls from-call))
                   ((before) (without-suffix text from-call))
                   ((first? last?) (values (string-blank? before) (string-null? after))))
       `((calls . ,calls) (before . ,before) (after . ,after)
         (doubt . ,(cond (tag (and (not (regexp-search end-of-a-statement before)) 'much))
                         (fenced-tag (and (not (and first? last?)) 'much))
                         ;; JSON with a name and arguments can be just what the user asked for.
                         ((not (every (lambda (call) (tool-spec (first call))) calls)) 'much)
                         ((and first? (or last? (not fenced-json))) #f)
                         ((and last? (pair? calls)) 'some)
                         (else 'much))))))
    (#f #f)))

;;; The patterns

;; A tag that a word follows is prose.
(define call-tag
  (string-append "(?:<tool_call>(?:\\s*[{<\\[]|[\\w-]*\\s*$)|<function=[\\w.-]+>\\s*(?:[{<]|$)"
                 "|\\[TOOL_CALLS\\]\\s*[\\w.-]*[{\\[])"))

(define json-call-start
  (string-append "(?:<\\|python_tag\\|>)?(?:\\[\\s*)?\\{\\s*"
                 "(?:\"(?:id|type)\":\\s*\"[^\"]*\",\\s*)*(?:\"function\":\\s*\\{\\s*)?"
                 "(?:\"name\":\\s*\"[^\"]*\",\\s*\"(?:arguments|parameters)\"|\"arguments\")"
                 ":\\s*\"?\\{"))

(define fence-line "^[ \t]*(?:```|~~~).*")

;; From the first call to the end of the text. The groups say which form the call has, if it is not
;; bare JSON. Any other code, fenced or inline, is skipped.
(define first-call
  (string-append "(?m)(?:(" fence-line "\\s*" call-tag ")|(" fence-line "\\s*" json-call-start ")"
                 "|" fence-line "(?s:.*?)(?:" fence-line "|\\z)(*SKIP)(*FAIL)"
                 "|`++[^`\n]*+`++(*SKIP)(*FAIL)"
                 "|(" call-tag ")|^" json-call-start ")(?s:.*)"))

;; A tag is meant if it begins its line or comes right after a sentence, outside a quotation.
(define end-of-a-statement "(?m)^(?: {0,3}|[^>\n].*[.!])\\z")

;; What can stand around and between calls, and then the rest.
(define call-wrapping
  "(?s)^(?:\\s|</?tool_call>|\\[TOOL_CALLS\\]|<\\|python_tag\\|>|(?:```|~~~)\\w*|[\\[\\],])*+(.*)")

(define xml-parameter "(?s)<parameter=([^>\\s]+)>\r?\n?((?:(?!<parameter=).)*?)\r?\n?</parameter>")
(define json-string "(?s)\"(?:[^\"\\\\]++|\\\\.)*+\"")
(define json-object (string-append "(?s)^(\\{(?:" json-string "|[^{}\"]++|(?1))*+\\})(.*)"))

;;; Reading calls

;; Two values: the calls with which TEXT begins, and the rest of it.
(define (read-calls text)
  (let next ((text text) (calls '()))
    (let ((rest (second (regexp-search call-wrapping text))))
      (match (or (read-xml-call rest) (read-json-call (as-json-call rest)))
        ((call . rest) (next rest (cons call calls)))
        (#f (values (reverse calls) (if (null? calls) "" rest)))))))

;; Each reader gives a pair of the call with which TEXT begins and the rest of TEXT, or #f.

(define (read-xml-call text)
  (match (regexp-search "(?s)^<function=([^>\\s]+)>\\s*(.*?)</function>(.*)" text)
    ((_ name (? (cut string-prefix? "{" <>) json) rest) (cons (list name json) rest))
    ((_ name body rest)
     (let ((found (regexp-search-all xml-parameter body)))
       (and (= (length found) (- (length (string-split body "<parameter=")) 1))
            (cons (list name (json-emit (map (lambda (one) (apply xml-argument name (cdr one)))
                                             found)))
                  rest))))
    (#f #f)))

;; XML has only text, so the tool's schema says which values are JSON.
(define (xml-argument tool name text)
  (let* ((key (string->symbol name))
         (schema (json-parse (assoc-ref (or (tool-spec tool) '()) 'schema "{}")))
         (type (assoc-ref (assoc-ref (assoc-ref schema 'properties '()) key '()) 'type "string")))
    (cons key (if (equal? type "string") text (guard (not-json (#t text)) (json-parse text))))))

;; Mistral's newer form is NAME[ARGS]{...}, after its tag.
(define (as-json-call text)
  (or (and-let* ((named (regexp-search "(?s)^([\\w.-]+)(?:\\[ARGS\\])?(\\{.*)" text))
                 (object (regexp-search json-object (third named))))
        (concat "{\"name\": \"" (second named) "\", \"arguments\": " (second object) "}"
                (third object)))
      text))

(define (read-json-call text)
  (and-let* ((found (regexp-search json-object text))
             (object (guard (not-json (#t #f))
                       (json-parse (regexp-replace json-string (second found) escape-line-ends))))
             (call (assoc-ref object 'function object))
             (name (and (list? call) (assoc-ref call 'name)))
             ((string? name))
             (args (or (assoc-ref call 'arguments) (assoc-ref call 'parameters) '())))
    (cons (list name (if (string? args) args (json-emit args))) (third found))))

;; Models often leave raw line ends and tabs in a string, where JSON forbids them.
(define (escape-line-ends found)
  (fold (lambda (pair text) (string-replace text (car pair) (cdr pair)))
        (car found)
        '(("\n" . "\\n") ("\r" . "\\r") ("\t" . "\\t"))))
