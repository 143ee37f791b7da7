;;; Finding and reading the Markdown files that people write for an agent.

;; A client may ask what is loaded at any time. That must not change what a turn reads or logs, or
;; the turn would not rerun, so clients have a copy of their own.
(define for-client? (make-parameter #f))

;; A procedure that gives THUNK's value, which is found once for each load of the strategy.
(define (found-once thunk)
  (let ((for-turns (delay (thunk)))
        (for-clients (delay (thunk))))
    (lambda () (force (if (for-client?) for-clients for-turns)))))

;; The readable files among PATTERNS, each with its `owner`: project or user.
(define (markdown-files owner patterns . chars)
  (filter-map (lambda (file)
                (if (assoc-ref file 'problem)
                    (skip-file file (assoc-ref file 'problem))
                    (alist-cons 'owner owner file)))
              (or (apply (if (eq? owner 'user) user-instruction-files project-instruction-files)
                         patterns chars)
                  '())))

(define (file-path file) (assoc-ref file 'path))
(define (file-text file) (assoc-ref file 'text))

(define (skip-file file why)
  (unless (for-client?) (log-note (concat (file-path file) " was skipped: " why ".")))
  #f)

;; Enough of a file to hold its front matter.
(define heading-chars 3000)

;; The whole of FILE as it is now, without its front matter.
(define (file-body file)
  (match (markdown-files (assoc-ref file 'owner) (list (file-path file)))
    ((whole) (string-trim (regexp-replace front-matter (file-text whole) "")))
    (_ (raise-error 'usage (concat (file-path file) " can no longer be read")))))

(define front-matter "(?s)^---\\h*\n(.*?)(?:\n---\\h*(?:\n|\\z)|\\z)")

;; A field of FILE's front matter, on one line, or #f. It is lenient: few files are strict YAML.
(define (file-field file key)
  (and-let* ((front (regexp-search front-matter (file-text file)))
             (field (regexp-search (concat "(?m)^" key ":\\h*(?:[>|][+-]?)?(.*(?:\n+\\h.*)*)")
                                   (second front)))
             (value (string-join (string-split (second field))))
             ((not (string-null? value))))
    (regexp-replace "^([\"'])(.*)\\1$" value "\\2")))

;; Of FILES that share a name, the first. NAME-OF gives a file's.
(define (first-of-each-name files name-of)
  (let ((named (map (lambda (file) (cons (name-of file) file)) files)))
    (filter (lambda (entry) (eq? entry (assoc (car entry) named))) named)))

(define project-place (found-once (lambda () (project-info))))

;; The folders from the root down to the one where the session started: "", "a/", "a/b/".
(define start-folders (found-once (lambda () (cons "" (folders-above "any-file")))))

;; The folders below the root that lead to PATH, which is from the start folder; none if it is
;; outside the project.
(define (folders-above path)
  (let* ((root (concat (assoc-ref (project-place) 'root) "/"))
         (whole (joined-path (concat (assoc-ref (project-place) 'folder) "/") path))
         (names (if (string-prefix? root whole)
                    (string-split (string-copy whole (string-length root)) "/")
                    '(""))))
    (map (lambda (count) (concat (string-join (take names count) "/") "/"))
         (iota (- (length names) 1) 1))))

;; PATH, as seen from the file BESIDE, with no . or .. that can be taken out.
(define (joined-path beside path)
  (define (step name names)
    (cond ((equal? name ".") names)
          ((null? names) (list name))
          ((string-null? name) names)
          ((and (equal? name "..") (not (member (car names) '("" ".." "~")))) (cdr names))
          (else (cons name names))))
  (let ((folder (if (member (string-take path 1) '("/" "~")) '("") (string-split beside "/"))))
    (string-join (reverse (fold step '() (append (drop-right folder 1) (string-split path "/"))))
                 "/")))

;; Each of PATTERNS in each of the start folders, the nearest first.
(define (in-start-folders patterns)
  (append-map (lambda (folder) (map (lambda (pattern) (concat folder pattern)) patterns))
              (reverse (start-folders))))
