;;; --strategy small: fix failing tests with a model that is too weak to drive tools. Scheme runs
;;; the tests and finds the code; the model only proposes short edits, and the tests choose.

(include "small/tests.scm" "small/functions.scm" "small/clues.scm" "small/probes.scm"
         "small/suspects.scm" "small/tokens.scm" "small/proposals.scm")

;; With the probes, one search stays within the usual limit on a turn's tool calls.
(define most-questions 88)
(define batch-size 8)

(define-around (agent-turn inner request)
  (let* ((command (test-command request))
         (result (and command (first-result command))))
    (or (and result (result-failed? result) (repair request command result))
        (inner request))))

;; Edits are tried in a workspace. The project gets each one that mends a test and breaks none
;; before the search goes on, so that a stop keeps it. With nothing to suspect, the answer is #f.
(define (repair request command result)
  (define workspace (new-workspace))
  (define trial (trial-runner command workspace))
  (define named (concat "`" command "`"))
  (let next ((result result) (changed '()))
    (define (story) (concat "I changed " (string-join (reverse changed) " and ") ", and " named))
    (define suspects (if (result-failed? result) (find-suspects request result trial) '()))
    (match (find-improvement request (batches (agenda suspects)) result trial)
      ((suspect code better)
       (let ((keep (lambda () (replace-code suspect (assoc-ref suspect 'code) code))))
         (unless (and (keep) (with-workspace workspace keep))
           (raise-error 'stuck (concat "the fix could not be made in " (assoc-ref suspect 'path)))))
       (next better
             (cons (concat (assoc-ref suspect 'name) " in " (assoc-ref suspect 'path)) changed)))
      (#f (cond ((succeeded? result) (let ((answer (concat (story) " now passes.")))
                                       (nudge answer)
                                       answer))
                ((pair? changed)
                 (raise-error 'stuck (concat (story) " fails fewer tests. These still fail: "
                                             (string-join (failed-tests result) ", "))))
                ((null? suspects) #f)
                (else (raise-error 'stuck (concat "no edit of the model's helped " named
                                                  ", so the project is as it was"))))))))

;; The questions to ask, the most promising first. Each is a weight, a suspect, a procedure that
;; asks, the index of a line, and how many times that has been asked before.
(define (agenda suspects)
  (define (questions suspect table)
    (match-lambda
      ((index . weight)
       (append-map (match-lambda
                     ((ask . shares)
                      (map (lambda (share time) (list (* share weight) suspect ask index time))
                           shares (iota (length shares)))))
                   table))))
  (take-up-to (heaviest-first
               car
               (append-map (lambda (suspect)
                             (let ((lines (assoc-ref suspect 'weights)))
                               (append (append-map (questions suspect line-questions) lines)
                                       ((questions suspect (function-questions suspect))
                                        (car lines)))))
                           suspects))
              most-questions))

;; Within a batch, questions that show the same code come together, for the server's cache.
(define (batches questions)
  (define view
    (match-lambda ((_ suspect ask index _) (list suspect (view-of ask suspect index)))))
  (define (grouped batch)
    (append-map (lambda (one) (filter (lambda (other) (equal? one (view other))) batch))
                (delete-duplicates (map view batch))))
  (let ((batch (take-up-to questions batch-size)))
    (if (null? batch) '() (cons (grouped batch) (batches (drop questions (length batch)))))))

;; A suspect, its new code and the tests' result with that, if it is better than BEFORE; or #f.
;; A wrong edit may mend some tests by luck, so such an edit waits for the rest of its batch.
(define (find-improvement request batches before trial)
  (define tried (make-hash-table))
  (define (try suspect code)
    (let ((key (list (assoc-ref suspect 'path) (assoc-ref suspect 'start) code)))
      (and code
           (not (equal? code (assoc-ref suspect 'code)))
           (not (hash-table-exists? tried key))
           (begin (hash-table-set! tried key #t) (trial suspect code)))))
  (define (best-of batch best)
    (let ((so-far (if best (third best) before)))
      (match (if (succeeded? so-far) '() batch)
        (() best)
        (((_ suspect ask index time) . rest)
         (let* ((code (ask suspect request index time))
                (after (try suspect code)))
           (best-of rest (if (and after (better-result? after so-far))
                             (list suspect code after)
                             best)))))))
  (any (cut best-of <> #f) batches))
