;;; What the output of failing tests, and their code, say about where to look.

(define most-files 12)
(define most-places 20)

;; The `sources` of the project, the `files` to begin with, the places in them that the failure
;; `traced`, the places in failing `tests`, and `words`: sets of names, each with a weight.
(define (gather-clues request result read-source)
  (let* ((paths (project-files source-glob))
         (sources (remove test-file? paths))
         (output (assoc-ref result 'text))
         (places (filter-map (cut read-place <> read-source)
                             (take-up-to (places-in output paths) most-places)))
         (traced (filter (cut assoc-ref <> 'function) places))
         (tests (remove (cut assoc-ref <> 'function) places))
         (said (with-subjects (string-join `(,request ,(fields 'said places) ,(fields 'path tests)
                                                      ,@(failed-tests result))
                                           "\n")))
         (test-code (if (null? tests)   ; the output gave no line of a test, so all of it counts
                        (whole-tests (concat said "\n" output) paths read-source)
                        (fields 'around tests)))
         (bodies (failed-bodies result (filter test-file? paths) read-source)))
    `((sources . ,sources)
      (files . ,(files-to-read sources traced said (concat test-code "\n" bodies)))
      (traced . ,traced) (tests . ,tests)
      (words (1 . ,(word-set (bare-code bodies)))
             (2 . ,(word-set said))
             (2 . ,(word-set (bare-code test-code)))
             (3 . ,(word-set (bare-code (fields 'line tests))))))))

;; A test, and its file, are often named after what they test.
(define (with-subjects text)
  (concat text " " (regexp-replace "(?i)\\btest_?|[_-]test\\b" text "")))

;; FUNCTION with its file's `path` and `text`, the name that it is `called` by, its `likelihood` by
;; the CLUES, and the lines of it that the failure `traced`.
(define (as-suspect function path text clues)
  (let* ((name (assoc-ref function 'name))
         (called (or (class-behind function text) name))
         (own (filter (lambda (place)
                        (and (equal? path (assoc-ref place 'path))
                             (equal? name (assoc-ref place 'function))
                             (string-contains (assoc-ref function 'code) (assoc-ref place 'line))))
                      (assoc-ref clues 'traced)))
         (weights (filter-map (match-lambda
                                ((weight . words) (and (hash-table-exists? words called) weight)))
                              (assoc-ref clues 'words))))
    `((likelihood . ,(apply + (if (null? own) 0 5) weights))
      (traced . ,(map (cut assoc-ref <> 'line) own))
      (path . ,path) (text . ,text) (called . ,called) ,@function)))

;; Code reaches a constructor or an operator without naming it, but does name its class.
(define (class-behind function text)
  (and-let* (((regexp-search "^(__\\w+__|constructor|initialize)$" (assoc-ref function 'name)))
             (above (string-take text (assoc-ref function 'start)))
             (classes (regexp-search-all "(?m)^[\\w ]*\\bclass (\\w+)" above))
             ((pair? classes)))
    (second (last classes))))

;; The code of the first few failing tests. The line that failed may be in a helper that all share.
(define (failed-bodies result test-files read-source)
  (let* ((names (map car (regexp-search-all "(?i)\\btest\\w+"
                                            (string-join (take-up-to (failed-tests result) 3)))))
         (files (take-up-to (defining-files (string-join names) test-files) 3)))
    (fields 'code (filter (lambda (function) (member (assoc-ref function 'name) names))
                          (append-map functions-in (filter-map read-source files))))))

(define (whole-tests said paths read-source)
  (string-join (filter-map read-source (take-up-to (filter test-file? (named-in said paths)) 3))))

;; Those of SOURCES that the failure passed through, that define what the tests call, or that
;; either names; and their neighbours, as far as there is room.
(define (files-to-read sources traced said test-code)
  (let* ((pointed (append (map (cut assoc-ref <> 'path) traced)
                          (defining-files test-code sources)
                          (named-in (concat said "\n" test-code) sources)))
         (folder (and (pair? pointed) (folder-of (car pointed))))
         (near? (lambda (path) (or (not folder) (equal? folder (folder-of path))))))
    (take-up-to (delete-duplicates (take-up-to (append pointed (filter near? sources)) 200))
                most-files)))

(define (defining-files code sources)
  (match (take-up-to (hash-table-keys (word-set (bare-code code))) 200)
    (() '())
    (names (let ((pattern (concat "\\b(class |" function-keyword ")("
                                  (string-join names "|") ")\\b")))
             (filter (cut member <> sources)
                     (delete-duplicates
                      (map second
                           (regexp-search-all
                            "(?m)^(.+?):\\d+:"
                            (assoc-ref (call-tool "fs-search"
                                                  `((pattern . ,pattern) (glob . ,source-glob)))
                                       'text)))))))))

;; A place's `path`, its `line`, the lines `around` it, what was `said` of it, and the name of the
;; `function` that it is in, which is #f for a test's.
(define (read-place place read-source)
  (match-let* (((path number said) place)
               (lines (string-lines (or (read-source path) ""))))
    (and (<= 1 number (length lines))
         (let-values (((upto below) (split-at lines number)))
           `((path . ,path) (said . ,said) (line . ,(string-trim (last upto)))
             (function . ,(and (not (test-file? path)) (function-at-end (string-join upto "\n"))))
             (around . ,(string-join (append (test-so-far upto) (paragraph below 2)) "\n")))))))

;; The last of LINES, back to where their test begins: the call is often well above the assertion.
(define (test-so-far lines)
  (let-values (((body start) (break (cut regexp-search "^(?:async )?(?:def|fn|func|it|test)\\b" <>)
                                    (remove string-null?
                                            (map string-trim (take-up-to (reverse lines) 12))))))
    (reverse (append body (take-up-to start 1)))))

(define (function-at-end text)
  (match (reverse (functions-in text))
    ((last . _) (and (string-suffix? (assoc-ref last 'code) text) (assoc-ref last 'name)))
    (() #f)))

(define (paragraph lines count)
  (take-while (lambda (line) (not (string-null? line))) (map string-trim (take-up-to lines count))))

(define (nearest-test suspect tests)
  (or (find (lambda (test)
              (hash-table-exists? (word-set (assoc-ref test 'around)) (assoc-ref suspect 'called)))
            tests)
      (and (pair? tests) (car tests))))

;; Each read counts as a tool call, so a file is read once.
(define (source-reader)
  (let ((texts (make-hash-table)))
    (lambda (path)
      (unless (hash-table-exists? texts path)
        (hash-table-set! texts path (guard (unreadable (#t #f)) (project-read path))))
      (hash-table-ref texts path))))

;; Those of PATHS whose name, less its ending, is a word of TEXT.
(define (named-in text paths)
  (let ((words (alist->hash-table (regexp-search-all "[\\w-]+" text))))
    (filter (lambda (path)
              (hash-table-exists? words (second (regexp-search "([^/.]*)[^/]*$" path))))
            paths)))

(define (word-set text) (alist->hash-table (regexp-search-all "\\b[^\\W\\d]\\w*" text)))
(define (fields key records) (string-join (map (cut assoc-ref <> key) records) "\n"))
(define (folder-of path) (regexp-replace "[^/]*$" path ""))
