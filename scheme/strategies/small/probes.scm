;;; How closely a line of code goes with the failure. A crash is put before it, in the workspace, and
;;; the tests show who gets there: a failing test's complaint goes, and a passing test fails.

(define crashes
  '(("\\.py$" . "raise SystemError")
    ("\\.[cm]?[jt]sx?$" . "throw new Error();")
    ("\\.go$" . "panic(0)")
    ("\\.rs$" . "assert!(false);")))

;; A procedure of a suspect and a line's index. It gives 0 if no failing test gets to the line, 1 if
;; they all do and no other test does, and #f if it cannot tell. BEFORE is the failure's `symptoms`.
(define (prober before trial)
  (lambda (suspect index)
    (and-let* ((crash (find (lambda (one) (regexp-search (car one) (assoc-ref suspect 'path)))
                            crashes))
               ((pair? (assoc-ref before 'complaints)))
               (line (list-ref (body-lines suspect) index))
               (after (trial suspect (with-line suspect index (concat (cdr crash) "\n" line)))))
      (closeness before after))))

;; These two are like TRIAL, but give #f once their allowance is spent.
(define (within-runs most trial)
  (lambda (suspect code)
    (and-let* (((positive? most)) (result (trial suspect code)))
      (set! most (- most 1))
      result)))

(define (within-seconds seconds trial)
  (define deadline #f)                  ; counted from the first run's end, which builds it all
  (lambda (suspect code)
    (and-let* (((or (not deadline) (< (current-second) deadline))) (result (trial suspect code)))
      (set! deadline (or deadline (+ (current-second) seconds)))
      result)))

(define (symptoms result)
  `((failing . ,(tally (failed-tests result)))
    (complaints . ,(complaints (assoc-ref result 'text)))))

;; Ochiai's coefficient, between the tests that fail and those that get to the crash.
(define (closeness before after)
  (let* ((failing (assoc-ref before 'failing))
         (size (max 1 (hash-table-size failing)))
         (now (failed-tests after))
         (broken (count (lambda (name) (not (hash-table-exists? failing name))) now))
         (gone (share-gone (assoc-ref before 'complaints) (complaints (assoc-ref after 'text))))
         ;; A crash may end the whole run, and the tests that never ran then complain no more.
         (arrived (min (* size gone) (- (length now) broken))))
    (cond ((not (assoc-ref after 'exit)) #f)
          ((zero? gone) 0)
          ((zero? arrived) #f)          ; the code did not load, or no test is named
          (else (/ arrived (sqrt (* size (+ arrived broken))))))))

(define (share-gone earlier later)
  (let ((left (tally later)))
    (/ (hash-table-fold (tally earlier)
                        (lambda (line times gone)
                          (+ gone (max 0 (- times (hash-table-ref/default left line 0)))))
                        0)
       (length earlier))))

(define (tally items)
  (let ((counts (make-hash-table)))
    (for-each (cut hash-table-update!/default counts <> (cut + <> 1) 0) items)
    counts))

;; Each statement's index and closeness. One probe serves all the lines of a block up to the next
;; that branches, and a block inside one that no failing test gets to needs none.
(define (line-closeness suspect probe)
  (let next ((lines (filter (lambda (one) (code-line? (car one)))
                            (let ((all (body-lines suspect))) (zip all (iota (length all))))))
             (previous #f)
             (blocks `((0 . ,(assoc-ref suspect 'closeness))))) ; depths, the innermost first
    (match lines
      (() '())
      (((line index) . rest)
       (let* ((depth (string-length (indent-of line)))
              (around (drop-while (lambda (block) (> (car block) depth)) blocks))
              (value (or (and previous (positive? (cdar around)) (begins-run? previous line)
                              (probe suspect index))
                         (cdar around)))
              (below (next rest line (cons (cons depth value) around))))
         (if (statement? line) (cons (cons index value) below) below))))))

;; Does LINE begin a statement that may be reached by other tests than the line before it?
(define (begins-run? previous line)
  (and (not (regexp-search "^\\s*([]).}?:&|+]|(else|elif|except|finally|catch|case|default)\\b)" line))
       (match (- (string-length (indent-of line)) (string-length (indent-of previous)))
         (0 (regexp-search "^\\s*\\}$" previous))
         ((? positive?) (regexp-search "(?<![=(,] |[(\\w])\\{$|:$" (string-trim (bare-code previous))))
         (_ #t))))
