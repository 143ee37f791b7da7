;; String helpers. To index a Chibi string takes linear time, so these work on byte offsets.

(define (expect-string value) (expect string? "a string" value))

(define (as-text part)
  (if (char? part) (string part) (begin (expect-string part) part)))

;;> The size of TEXT in bytes of UTF-8. It takes constant time, unlike string-length.
(define (string-bytes text)
  (expect-string text)
  (string-size text))

;;> Whether TEXT is empty.
(define (string-null? text) (= 0 (string-bytes text)))

;;> Join STRINGS with SEPARATOR between them, a space unless given.
(define (string-join strings . separator)
  (expect-list strings)
  (for-each expect-string strings)
  (string-concatenate strings (if (pair? separator) (as-text (car separator)) " ")))

(define (split-at-each text separator)
  (let ((size (string-bytes text)) (step (string-bytes separator)))
    (when (= step 0) (raise-error 'range "the text to look for is empty"))
    (let next ((start 0) (parts '()))
      (let* ((end (%string-search text separator start))
             (parts (cons (%string-slice text start (or end size)) parts)))
        (if end (next (+ end step) parts) (reverse! parts))))))

;;> Split TEXT at each SEPARATOR, a string or a character. Without one, split it into words.
(define (string-split text . separator)
  (if (pair? separator)
      (split-at-each text (as-text (car separator)))
      (filter (lambda (word) (> (string-size word) 0))
              (split-at-each (fold (lambda (blank text) (string-replace text blank " "))
                                   text
                                   '("\n" "\r" "\t"))
                             " "))))

;;> The lines of TEXT, without their endings, whether LF or CRLF.
(define (string-lines text)
  (let ((lines (reverse! (split-at-each (string-replace text "\r\n" "\n") "\n"))))
    (reverse! (if (string-null? (car lines)) (cdr lines) lines))))

;;> TEXT with each OLD replaced by NEW.
(define (string-replace text old new)
  (string-concatenate (split-at-each text (as-text old)) (as-text new)))

;;> TEXT without the blanks and line ends at either end.
(define (string-trim text)
  (expect-string text)
  (let* ((limit (string-cursor-end text))
         (start (let skip ((at (string-cursor-start text)))
                  (if (and (string-cursor<? at limit)
                           (char-whitespace? (string-cursor-ref text at)))
                      (skip (string-cursor-next text at))
                      at))))
    (let skip ((end limit))
      (if (and (string-cursor<? start end)
               (char-whitespace? (string-cursor-ref text (string-cursor-prev text end))))
          (skip (string-cursor-prev text end))
          (substring-cursor text start end)))))

;;> The first COUNT characters of TEXT, or all of it if it is shorter.
(define (string-take text count)
  (expect-string text)
  (expect count? "a count" count)
  (substring text 0 (min count (string-length text))))

;;> The index at which PART first occurs in TEXT, from START if given; or #f.
(define (string-contains text part . start)
  (expect-string text)
  (let* ((from (if (pair? start) (string-size (substring text 0 (car start))) 0))
         (found (%string-search text (as-text part) from)))
    (and found (string-length (%string-slice text 0 found)))))

;;> The index of the first character in TEXT that is WANTED, a character or a predicate; or #f.
(define (string-index text wanted)
  (expect-string text)
  (if (char? wanted)
      (string-contains text wanted)
      (let ((end (string-cursor-end text)))
        (let next ((at (string-cursor-start text)) (index 0))
          (cond ((not (string-cursor<? at end)) #f)
                ((wanted (string-cursor-ref text at)) index)
                (else (next (string-cursor-next text at) (+ index 1))))))))

;;> Whether TEXT starts with PREFIX.
(define (string-prefix? prefix text)
  (let ((size (string-bytes prefix)))
    (and (<= size (string-bytes text)) (string=? prefix (%string-slice text 0 size)))))

;;> Whether TEXT ends with SUFFIX.
(define (string-suffix? suffix text)
  (let ((start (- (string-bytes text) (string-bytes suffix))))
    (and (>= start 0) (string=? suffix (%string-slice text start (string-size text))))))

;; Chibi's case tables are slow, so the host converts all but short texts.
(define (change-case convert service text)
  (if (< (string-bytes text) 64) (convert text) (call-host (list service text))))

(define (string-upcase text) (change-case unicode-string-upcase 'upcase text))
(define (string-downcase text) (change-case unicode-string-downcase 'downcase text))
(define (string-foldcase text) (change-case unicode-string-foldcase 'foldcase text))

(define (ignoring-case compare)
  (lambda texts (apply compare (map string-foldcase texts))))

(define string-ci=? (ignoring-case string=?))
(define string-ci<? (ignoring-case string<?))
(define string-ci>? (ignoring-case string>?))
(define string-ci<=? (ignoring-case string<=?))
(define string-ci>=? (ignoring-case string>=?))
