;; Regular expressions. nodwyn/interpreter/regexps.py does the matching.

(define (find-matches pattern text most with-gaps?)
  (expect string? "a pattern, as a string" pattern)
  (expect-string text)
  (call-host (list 'regexp pattern text most with-gaps?)))

;;> The first match of PATTERN in TEXT, as a list of its text and then its groups; or #f. A group
;;> that took no part is #f. PATTERN is a string in Perl's syntax, as for `fs-search`, so write
;;> `"\\d+"`; flags go inside it, as in `"(?is)<a>(.*?)</a>"`. A pattern that is malformed or takes
;;> too long raises an error of kind `regexp`.
(define (regexp-search pattern text)
  (let ((matches (find-matches pattern text 1 #f)))
    (and (pair? matches) (car matches))))

;;> Every match of PATTERN in TEXT, each as `regexp-search` gives it.
(define (regexp-search-all pattern text)
  (find-matches pattern text #f #f))

;;> The parts of TEXT before, between and after the matches of PATTERN.
(define (regexp-split pattern text)
  (filter string? (find-matches pattern text #f #t)))

;;> `(regexp-replace pattern text replacement [count])` TEXT with every match of PATTERN replaced,
;;> or only the first COUNT. REPLACEMENT is a string in which `\\1` to `\\9` stand for groups, `\\0`
;;> for the match and `\\\\` for a backslash; or a procedure from a match to its exact replacement.
(define (regexp-replace pattern text replacement . count)
  (for-each (lambda (count) (expect count? "a count" count)) count)
  (let ((replace (if (procedure? replacement) replacement (template-filler replacement))))
    (string-join (map (lambda (piece) (if (string? piece) piece (replace piece)))
                      (find-matches pattern text (and (pair? count) (car count)) #t))
                 "")))

(define (template-filler template)
  (let ((pieces (find-matches "\\\\([0-9\\\\])" template #f #t)))
    (lambda (match)
      (define (filled piece)
        (cond ((string? piece) piece)
              ((string->number (cadr piece))
               => (lambda (group)
                    (unless (< group (length match))
                      (raise-error 'regexp "the pattern has no group" group))
                    (or (list-ref match group) "")))
              (else "\\")))
      (string-concatenate (map filled pieces)))))

;;> A pattern that matches exactly TEXT.
(define (regexp-quote text)
  (regexp-replace "[\\\\.^$|?*+()\\[\\]{}#\\s-]" text "\\\\\\0"))
