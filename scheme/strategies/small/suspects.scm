;;; Which functions failing tests point to, and which of their lines.

(define most-files 12)
(define most-places 20)

;; The likeliest first. Each is one of `functions-in`, with its file's `path` and `text`, its
;; `likelihood`, the lines of it that the failure `traced`, and the failing `test` nearest to it.
(define (find-suspects request result)
  (let* ((paths (project-files source-glob))
         (read-source (source-reader))
         (places (filter-map (cut read-place <> read-source)
                             (take-up-to (places-in (assoc-ref result 'text) paths) most-places)))
         (traced (filter (cut assoc-ref <> 'function) places))
         (tests (remove (cut assoc-ref <> 'function) places))
         (said (string-join `(,request ,(fields 'said places) ,@(failed-tests result)) "\n"))
         (test-code (if (null? tests)   ; the output gave no line of a test, so all of it counts
                        (whole-tests (concat said "\n" (assoc-ref result 'text)) paths read-source)
                        (fields 'around tests)))
         (clues `((2 . ,(word-set (concat said " " (regexp-replace "(?i)\\btest_?" said ""))))
                  (2 . ,(word-set (bare-code test-code)))
                  (3 . ,(word-set (bare-code (fields 'line tests))))))
         (files (files-to-read (remove test-file? paths) traced said test-code))
         (functions (append-map (lambda (path)
                                  (let ((text (or (read-source path) "")))
                                    (map (cut as-suspect <> path text clues traced)
                                         (functions-in text))))
                                files)))
    (map (lambda (suspect) `((test . ,(nearest-test suspect tests)) ,@suspect))
         (likeliest (with-callees functions)))))

;; Each of CLUES is a weight and a set of words, which counts if the function's name is in it.
(define (as-suspect function path text clues traced)
  (let* ((name (assoc-ref function 'name))
         (own (filter (lambda (place)
                        (and (equal? path (assoc-ref place 'path))
                             (equal? name (assoc-ref place 'function))
                             (string-contains (assoc-ref function 'code) (assoc-ref place 'line))))
                      traced))
         (weights (map car (filter (lambda (clue) (hash-table-exists? (cdr clue) name)) clues))))
    `((likelihood . ,(apply + (if (null? own) 0 5) weights))
      (traced . ,(map (cut assoc-ref <> 'line) own))
      (path . ,path) (text . ,text) ,@function)))

(define (whole-tests said paths read-source)
  (string-join (filter-map read-source (take-up-to (filter test-file? (named-in said paths)) 3))))

(define (likeliest functions)
  (take-up-to (list-sort (lambda (a b) (> (assoc-ref a 'likelihood) (assoc-ref b 'likelihood)))
                         (filter (lambda (one) (positive? (assoc-ref one 'likelihood))) functions))
              suspect-count))

;; A test often reaches a fault through another function, so a caller passes on some of the blame.
(define (with-callees functions)
  (let ((callers (map (lambda (caller)
                        (cons caller (word-set (bare-code (assoc-ref caller 'code)))))
                      (likeliest functions))))
    (define (blame function)
      (apply max 0 (filter-map (match-lambda
                                 ((caller . words)
                                  (and (not (eq? caller function))
                                       (hash-table-exists? words (assoc-ref function 'name))
                                       (/ (assoc-ref caller 'likelihood) 2))))
                               callers)))
    (map (lambda (function)
           `((likelihood . ,(+ (assoc-ref function 'likelihood) (blame function))) ,@function))
         functions)))

;; Those of SOURCES that the failure passed through, that define what the tests call, or that
;; either names; and their neighbours, as far as there is room.
(define (files-to-read sources traced said test-code)
  (let* ((pointed (append (map (cut assoc-ref <> 'path) traced)
                          (filter (cut member <> sources) (defining-files test-code))
                          (named-in (concat said "\n" test-code) sources)))
         (folder (and (pair? pointed) (folder-of (car pointed))))
         (near? (lambda (path) (or (not folder) (equal? folder (folder-of path))))))
    (take-up-to (delete-duplicates (take-up-to (append pointed (filter near? sources)) 200))
                most-files)))

(define (defining-files code)
  (match (take-up-to (hash-table-keys (word-set (bare-code code))) 200)
    (() '())
    (names (let ((pattern (concat "\\b" function-keyword "(" (string-join names "|") ")\\b")))
             (map second
                  (regexp-search-all
                   "(?m)^(.+?):\\d+:"
                   (assoc-ref (call-tool "fs-search" `((pattern . ,pattern) (glob . ,source-glob)))
                              'text)))))))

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
              (hash-table-exists? (word-set (assoc-ref test 'around)) (assoc-ref suspect 'name)))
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
