;;; Which functions the failing tests pass through, and which of their lines to ask about.

(define suspect-count 8)

;; How long the tests may be run to find the functions, and then to find the lines.
(define seconds-for-functions 14)
(define seconds-for-lines 9)

;; How many functions are looked at, with a probe or without, and then how many lines are probed.
(define most-functions 30)
(define most-line-probes 30)

;; What is assumed where a probe cannot tell.
(define unknown-closeness .15)
(define close-enough .6)

;; The likeliest first. Each is one of `as-suspect`, with its `closeness`, the failing `test` nearest
;; to it, the `weights` of its lines, the heaviest first, and a table for the model's `answers`.
(define (find-suspects request result trial)
  (define read-source (source-reader))
  (define clues (gather-clues request result read-source))
  (define before (symptoms result))
  (define (by-probes of-functions of-lines)
    (filter-map (lambda (suspect)
                  (let ((weights (line-weights suspect of-lines)))
                    (and (pair? weights)
                         `((weights . ,weights) (answers . ,(make-hash-table))
                           (test . ,(nearest-test suspect (assoc-ref clues 'tests))) ,@suspect))))
                (take-up-to (heaviest-first (lambda (one) (weight one (assoc-ref one 'closeness)))
                                            (reached-functions clues read-source of-functions))
                            suspect-count)))
  (define (cannot-tell suspect index) #f)
  (log-note "Looking for the fault, with crashes that are put in a copy of the project.")
  (match (by-probes (prober before (within-seconds seconds-for-functions trial))
                    (prober before (within-runs most-line-probes
                                                (within-seconds seconds-for-lines trial))))
    (() (by-probes cannot-tell cannot-tell)) ; no test gets anywhere in code that does not compile
    (suspects suspects)))

;; What the tests showed counts for much more than what the names suggest.
(define (weight suspect closeness)
  (* closeness closeness (expt (assoc-ref suspect 'likelihood) .3)))

;; From the functions that the clues name, on through the calls of each that a failing test gets to.
;; If none of those is close enough, the rest of the files that were read have their turn.
(define (reached-functions clues read-source probe)
  (define (functions-of paths)
    (append-map (lambda (path)
                  (let ((text (or (read-source path) "")))
                    (map (cut as-suspect <> path text clues) (functions-in text))))
                paths))
  (let search ((waiting (functions-of (assoc-ref clues 'files)))
               (files (assoc-ref clues 'files))
               (left most-functions)
               (best 0))
    (match (if (zero? left)
               '()
               (heaviest-first (cut assoc-ref <> 'likelihood)
                               (if (< best close-enough) waiting (filter pointed-to? waiting))))
      (() '())
      ((function . rest)
       (let* ((likelihood (assoc-ref function 'likelihood))
              (start (list-index code-line? (body-lines function)))
              (closeness (or (and start (probe function start))
                             (and (positive? likelihood) unknown-closeness)))
              (code (assoc-ref function 'code)))
         (cond ((or (not closeness) (zero? closeness)) (search rest files (- left 1) best))
               (else
                (let ((more (take-up-to (remove (cut member <> files)
                                                (defining-files code (assoc-ref clues 'sources)))
                                        4)))
                  (cons `((closeness . ,closeness) (likelihood . ,(max likelihood .5)) ,@function)
                        (search (blame-callees code (* .7 (max likelihood .5))
                                               (append rest (functions-of more)))
                                (append more files)
                                (- left 1)
                                (max best closeness)))))))))))

(define (pointed-to? function) (positive? (assoc-ref function 'likelihood)))

(define (blame-callees code blame functions)
  (let ((words (word-set (bare-code code))))
    (map (lambda (function)
           (if (and (hash-table-exists? words (assoc-ref function 'called))
                    (< (assoc-ref function 'likelihood) blame))
               `((likelihood . ,blame) ,@function)
               function))
         functions)))

;; A line with more in it has more that can be wrong. A condition answers for the line under it.
(define (line-weights suspect probe)
  (define lines (list->vector (body-lines suspect)))
  (define (line-of entry) (vector-ref lines (car entry)))
  (define (depth entry) (string-length (indent-of (line-of entry))))
  (define (suspicion entry)
    (* (weight suspect (cdr entry))
       (if (member (string-trim (line-of entry)) (assoc-ref suspect 'traced)) 2 1)))
  (define (fullness entry)
    (let ((tokens (line-tokens (line-of entry))))
      (expt (+ (length tokens) (* 2 (count (lambda (token) (symbol? (third token))) tokens))) .4)))
  (heaviest-first
   cdr
   (filter (lambda (entry) (positive? (cdr entry)))
           (pair-fold-right
            (match-lambda*
              (((entry . below) weights)
               (let ((governed (take-while (lambda (one) (> (depth one) (depth entry)))
                                           (take-up-to below 1))))
                 (cons (cons (car entry)
                             (* (fullness entry) (apply max (map suspicion (cons entry governed)))))
                       weights))))
            '()
            (line-closeness suspect probe)))))

(define (heaviest-first weigh items)
  (map cdr (list-sort (lambda (a b) (> (car a) (car b)))
                      (map (lambda (item) (cons (weigh item) item)) items))))
