;;; How the work is going, and what to tell a model that has lost its way.

;;> The progress of `run-rounds` before its first round. Progress is an alist. `rounds` counts all
;;> rounds. The other counts are of rounds in a row: `repeats`, of a recent round's very calls and
;;> results; `failures`, in which a tool failed; `slips`, whose reply was empty, cut off or flawed.
(define no-progress
  '((rounds . 0) (repeats . 0) (failures . 0) (slips . 0) (recent) (unfinished . "") (flaw . #f)))

;;> How many rounds back `advance-progress` looks for a repeat.
(define remembered-rounds 8)

;; Limit on rounds in a row that repeat a recent one: the model is warned, and twice as many end
;; the work with the error `stuck`.
;;> The model is warned after this many repeats in a row. Twice as many end the work.
(define repeat-limit 3)

;; Limit on empty, cut-off or unusable replies in a row: the error `stuck`.
;;> How many empty, cut-off or flawed replies in a row are forgiven.
(define slip-limit 3)

(define (cut-off? reply)
  (equal? (assoc-ref reply 'done) "length"))

(define (empty-reply? reply)
  (and (null? (reply-calls reply)) (string-blank? (reply-text reply))))

(define (unusable? reply)
  (or (reply-flaw reply) (cut-off? reply) (empty-reply? reply)))

;;> Does REPLY end the work? It does if it has text, is whole, and calls no tool.
(define (final-answer? reply)
  (not (or (pair? (reply-calls reply)) (unusable? reply))))

;;> The text of REPLY, after that of the cut-off replies which it continues.
(define (whole-answer progress reply)
  (if (starts-over? progress reply)
      (reply-text reply)
      (string-append (assoc-ref progress 'unfinished) (reply-text reply))))

(define (starts-over? progress reply)
  (let ((opening (string-take (string-trim (assoc-ref progress 'unfinished)) 60)))
    (and (>= (string-length opening) 20)
         (string-prefix? opening (string-trim (reply-text reply))))))

;;> PROGRESS, after a round in which the calls of REPLY gave RESULTS.
(define (advance-progress progress reply results)
  (define (streak key goes-on?)
    (cons key (if goes-on? (+ (assoc-ref progress key) 1) 0)))
  (let* ((calls (reply-calls reply))
         (recent (assoc-ref progress 'recent))
         (work (cons (map (lambda (call) (cons (assoc-ref call 'name) (assoc-ref call 'args)))
                          calls)
                     (map (lambda (result) (assoc-ref result 'text)) results))))
    (list (streak 'rounds #t)
          (streak 'repeats (and (pair? calls) (member work recent)))
          (streak 'failures (any result-failed? results))
          (streak 'slips (unusable? reply))
          (cons 'recent (take-up-to (cons work recent) remembered-rounds))
          (cons 'flaw (reply-flaw reply))
          (cons 'unfinished (cond ((or (pair? calls) (reply-flaw reply)) "")
                                  ((empty-reply? reply) (assoc-ref progress 'unfinished))
                                  (else (whole-answer progress reply)))))))

;;> Is RESULT, which `run-calls` gave, that of a tool that failed?
(define (result-failed? result)
  (equal? (assoc-ref result 'status) "error"))

(define small-model-advice
  "For a model too weak to drive tools, --strategy small can still fix a failing test")

;;> A reason for `run-rounds` to give up, or #f.
(define (stuck? progress)
  (let ((slips (assoc-ref progress 'slips))
        (flaw (assoc-ref progress 'flaw)))
    (cond ((>= (assoc-ref progress 'repeats) (* 2 repeat-limit))
           "the model is going round in circles, repeating calls that give the same results")
          ((<= slips slip-limit) #f)
          (flaw (concat "the model's last " slips " replies were of no use, and the last "
                        (flaw-description flaw) "; choose another model. " small-model-advice))
          (else (concat "the model's last " slips " replies were empty or cut off; "
                        "raise its max_output, lower its effort or choose another model")))))

;;> Put the model back on course if REPLY was flawed, cut off or empty, or if it repeats its calls.
(define (advise-model progress reply)
  (cond ((reply-flaw reply)
         => (lambda (flaw)
              (log-note (concat "The reply " (flaw-description flaw) "; asking again."))
              (nudge "Your reply " (flaw-description flaw) ". " (flaw-remedy flaw))))
        ((cut-off? reply)
         (log-note "The reply was cut off at the output limit; asking the model to go on.")
         (nudge "Your reply was cut off at the output limit. "
                (if (or (pair? (reply-calls reply)) (empty-reply? reply))
                    "Go on in smaller steps."
                    "Go on from exactly where it stopped.")))
        ((empty-reply? reply)
         (log-note "The reply was empty; asking again.")
         (nudge "Your reply was empty. Call a tool, or give your answer."))
        ((= (assoc-ref progress 'repeats) repeat-limit)
         (log-note "The model is repeating itself; telling it so.")
         (nudge "You are repeating calls and getting the same results. "
                "Try another way, or say what blocks you."))))
