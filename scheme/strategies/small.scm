;;; --strategy small: fix failing tests with a model that is too weak to drive tools. Scheme runs
;;; the tests and finds the code; the model only proposes short edits, and the tests choose.

(include "small/tests.scm" "small/functions.scm" "small/suspects.scm" "small/proposals.scm")

;; How many functions are looked at, and how many times each is come back to.
(define suspect-count 4)
(define visits-each 5)

(define-around (agent-turn inner request)
  (let* ((command (test-command request))
         (began (current-second))
         (result (and command (run-tests `((command . ,command)))))
         (seconds (+ 5 (* 3 (- (current-second) began)))) ; an edit may loop for ever
         (suspects (if (and result (result-failed? result)) (find-suspects request result) '())))
    (if (null? suspects)
        (inner request)
        (let ((answer (repair request suspects result
                              `((command . ,command) (timeout . ,(ceiling seconds))))))
          (nudge answer)
          answer))))

;; Edits are tried in a workspace. The project gets each one that mends a test and breaks none, at
;; once, so that a stop loses no progress.
(define (repair request suspects result test)
  (define workspace (new-workspace))
  (define command (concat "`" (assoc-ref test 'command) "`"))
  (let next ((suspects suspects) (result result) (changed '()))
    (define (story) (concat "I changed " (string-join (reverse changed) " and ") ", and " command))
    (match (and (result-failed? result) (find-improvement request suspects result workspace test))
      ((suspect code better)
       (unless (replace-code suspect (assoc-ref suspect 'code) code)
         (raise-error 'stuck (concat "the fix could not be made in " (assoc-ref suspect 'path))))
       (next (if (result-failed? better) (find-suspects request better) '())
             better
             (cons (concat (assoc-ref suspect 'name) " in " (assoc-ref suspect 'path)) changed)))
      (#f (cond ((not (result-failed? result)) (concat (story) " now passes."))
                ((null? changed)
                 (raise-error 'stuck (concat "no edit of the model's helped " command
                                             ", so the project is as it was")))
                (else (raise-error 'stuck (concat (story) " fails fewer tests. These still fail: "
                                                  (string-join (failed-tests result) ", ")))))))))

;; A suspect, its new code and the tests' result with that, if it is better than BEFORE; or #f.
(define (find-improvement request suspects before workspace test)
  (define tried (map (cut assoc-ref <> 'code) suspects))
  (define (try suspect code)
    (and code
         (not (member code tried))
         (begin (set! tried (cons code tried))
                (with-workspace workspace (lambda () (try-code suspect code before test))))))
  (any (match-lambda
         ((weight suspect visit)
          (any (match-lambda ((ask number) (try suspect (ask suspect request number))))
               (questions-for visit))))
       (agenda suspects)))

;; A suspect that is twice as likely as another has its second visit when that has its first.
(define (agenda suspects)
  (define (visits suspect)
    (map (lambda (visit) (list (/ (assoc-ref suspect 'likelihood) (+ visit 1)) suspect visit))
         (iota visits-each)))
  (list-sort (lambda (a b) (> (car a) (car b))) (append-map visits suspects)))

(define (try-code suspect code before test)
  (let ((original (assoc-ref suspect 'code)))
    (and (replace-code suspect original code)
         (let ((after (run-tests test)))
           (if (better-result? after before)
               (list suspect code after)
               (begin (replace-code suspect code original) #f))))))

(define (replace-code suspect old new)
  (succeeded? (use-tool "fs-edit"
                        `((path . ,(assoc-ref suspect 'path)) (old . ,old) (new . ,new)))))
