;;; Which functions a failing test points to. Code is read by its indentation, in any language.

(define source-glob "*.{py,js,mjs,cjs,ts,jsx,tsx,rb,go,rs,c,cc,cpp,h,java,kt,cs,php,lua,pl,sh}")

;; A function's first line, all that is indented under it, and the line that closes it.
(define definition-pattern
  (string-append
   "(?m)^([ \t]*)(?:"
   "(?:[\\w()]+ )*(?:def|function|fn|func|fun|sub) (?:\\(.*?\\) )?(?:self\\.)?(\\w+)"
   "|(?!(?:if|else|for|while|switch|catch|do|return)\\b)[\\w<>\\[\\]*&:, ]*?(\\w+)"
   "(?: = (?:async )?)?\\(.*\\{ *$"
   ").*(?:\n(?:[ \t]*\n)*\\1(?:[ \t]|\\)|\\{$).*)*(?:\n\\1(?:\\}|end\\b).*)?"))

;; The likeliest first. Each has its file's `path` and `text`, its `name` and its `code`, and the
;; `uses` of it in the failing tests.
(define (find-suspects request failure)
  (let*-values (((tests sources) (partition test-file? (project-files source-glob)))
                ((clues) (concat request "\n" failure))
                ((tests) (string-join (filter-map read-source (named-in clues tests)) "\n")))
    (define (likelihood suspect)
      (let ((name (assoc-ref suspect 'name)))
        (+ (if (mentions? request name) 4 0)
           (if (mentions? failure name) 2 0)
           (if (mentions? tests name) 1 0))))
    (let ((paths (delete-duplicates (append (named-in clues sources) (named-in tests sources)))))
      (list-sort (lambda (a b) (> (likelihood a) (likelihood b)))
                 (append-map (lambda (path) (functions-in path tests))
                             (take-up-to (if (null? paths) sources paths) 10))))))

(define (test-file? path)
  (regexp-search "(?i)(^|[/_.-])(tests?|specs?)([/_.-]|$)|(?-i:[a-z]Tests?\\.)" path))

;; Those of PATHS whose name, less its ending, is a word of TEXT.
(define (named-in text paths)
  (let ((words (alist->hash-table (regexp-search-all "[\\w-]+" text))))
    (filter (lambda (path)
              (hash-table-exists? words (second (regexp-search "([^/.]*)[^/]*$" path))))
            paths)))

(define (mentions? text name)
  (regexp-search (concat "\\b" name "\\b") text))

(define (read-source path)
  (guard (unreadable (#t #f)) (project-read path)))

(define (functions-in path tests)
  (let ((text (or (read-source path) "")))
    (map (match-lambda
           ((code _ keyword-name plain-name)
            (let ((name (or keyword-name plain-name)))
              `((path . ,path) (text . ,text) (name . ,name) (code . ,code)
                (uses . ,(map (lambda (found) (string-trim (car found)))
                              (regexp-search-all (concat "(?m)^.*\\b" name "\\(.*") tests)))))))
         (regexp-search-all definition-pattern text))))
