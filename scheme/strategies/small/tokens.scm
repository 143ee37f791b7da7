;;; A schema's pattern for all the lines that differ from a given line in one token. It says only
;;; that the new token is of the old one's kind: the model picks the place, and writes the token.

(define most-slots 16)
(define most-names 30)
(define tries-at-a-token 3)

(define operators
  (string-split "+ - * / // % ** ++ -- = += -= *= /= == != === !== < <= > >= ! && || & | << >>"))
(define word-kinds '(("true" "false") ("True" "False") ("and" "or") ("break" "continue")))

;; Strings, comments and keywords come first, so that they stay as they are.
(define token-pattern
  (concat "\"(?:\\\\.|[^\"])*\"|'(?:\\\\.|[^'])*'|" comment-pattern "|:=|=>|->|(?<= )=(?= )"
          "|\\b(?:if|elif|else|for|while|in|is|not|return|yield|raise|throw|new|let|mut|var|const"
          "|def|fn|func|function|lambda|range|self|this)\\b"
          "|(\\.?\\b(?:\\d+|[A-Za-z_]\\w*)\\b\\(?|[+*/%<>=!&|-]+)|[\\w.]+?\\b|."))

;; For each token of LINE that may change: the text before it, the token, and its kind. A name's
;; kind is the dot before it and the bracket after it, since a variable does not stand for a method.
(define (line-tokens line)
  (let next ((found (regexp-search-all token-pattern line)) (before ""))
    (match found
      (() '())
      (((text #f) . rest) (next rest (concat before text)))
      (((text _) . rest)
       (match-let (((_ dot token bracket) (regexp-search "^(\\.?)(.*?)(\\(?)$" text)))
         (cons (list (concat before dot) token
                     (cond ((regexp-search "^\\d" token) 'number)
                           ((regexp-search "^\\W" token) 'operator)
                           ((find (cut member token <>) word-kinds))
                           (else (concat dot bracket))))
               (next rest (concat before text))))))))

;; The places in LINE where something is left to try, each as the text before, a pattern for the new
;; token, and the text after. A name must be one that CODE uses. EARLIER has `changed-token`'s.
(define (open-slots line code earlier)
  (let ((known (append-map line-tokens (string-lines code)))
        (asked (as-asked line)))
    (filter-map
     (match-lambda
       ((before token kind)
        (and-let* ((start (string-length before))
                   (end (+ start (string-length token)))
                   (tried (cons token (filter-map (lambda (change)
                                                    (and (= start (first change)) (third change)))
                                                  earlier)))
                   ((<= (length tried) tries-at-a-token))
                   (pattern (other-token kind tried known)))
          (list (string-take asked start) pattern (substring asked end (string-length asked))))))
     (take-up-to (line-tokens line) most-slots))))

;; A number gets no more digits, or a model that wants to keep a 1 would write 10.
(define (other-token kind tried known)
  (define (other tokens)
    (match (take-up-to (lset-difference string=? (delete-duplicates tokens) tried) most-names)
      (() #f)
      (left (either (map literal left)))))
  (match kind
    ('number (other-number tried (string-length (car tried))))
    ('operator (other operators))
    ((? list?) (other kind))
    (_ (other (filter-map (lambda (one) (and (equal? kind (third one)) (second one))) known)))))

;; A pattern for up to LONGEST digits that spell none of NUMBERS. Servers have no lookahead.
(define (other-number numbers longest)
  (define (starting-with digit)
    (let ((rests (filter-map (lambda (number)
                               (and (string-prefix? digit number)
                                    (substring number 1 (string-length number))))
                             numbers)))
      (cond ((= longest 1) (and (null? rests) digit))
            ((null? rests) (concat digit "[0-9]{0," (- longest 1) "}"))
            (else (concat digit (other-number rests (- longest 1))
                          (if (member "" rests) "" "?"))))))
  (either (filter-map starting-with (map number->string (iota 10)))))

(define (slots-pattern slots)
  (concat "^"
          (either (map (match-lambda
                         ((before token after) (concat (literal before) token (literal after))))
                       slots))
          "$"))

;; Where the token that ANSWER changes starts, how much of the line follows it, and the new token.
;; It is #f if the server let the model write something else.
(define (changed-token slots answer)
  (any (match-lambda
         ((before token after)
          (and-let* ((found (regexp-search (concat "^" (literal before) token (literal after) "$")
                                           answer)))
            (list (string-length before) (string-length after) (second found)))))
       slots))

(define (with-token line change)
  (match-let (((start following token) change)
              (size (string-length line)))
    (concat (string-take line start) token (substring line (- size following) size))))

;; llama.cpp holds a pattern against a string as JSON spells it, so nothing in it may need escaping.
(define (as-asked line)
  (regexp-replace "[\\\\\t]" (string-replace line "\"" "'") " "))

(define (either patterns) (concat "(" (string-join patterns "|") ")"))

;; It also knows only these escapes, where `regexp-quote` makes more.
(define (literal text) (regexp-replace "[][(){}|*+?.^$]" text "\\\\\\0"))
