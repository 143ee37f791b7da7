;;; Replies as models really write them: with their thinking in the text, with calls that the
;;; server did not parse, or going round in a loop.

;;> `(tidy-reply reply [progress])` revise REPLY, the newest, into what the model meant, and return
;;> it. A `<think>` block becomes thinking. Calls written as text become calls, and what follows
;;> them is dropped. A reply that is of no use is cut back and gains a `flaw`: `loop`, `restart`,
;;> `unreadable-call`, `cut-call` or `possible-call`.
(define (tidy-reply reply . rest)
  (let ((reply (without-think-block reply))
        (progress (optional-arg rest 0 no-progress)))
    (cond ((pair? (reply-calls reply)) reply)
          ((written-calls (reply-text reply))
           => (lambda (written) (with-written-calls reply written progress)))
          ((not (cut-off? reply)) reply)
          ((ends-in-a-loop? (reply-text reply)) (flawed 'loop ""))
          ((starts-over? progress reply) (flawed 'restart ""))
          (else reply))))

(define flaws
  '((loop "repeated itself until it was cut off" "It was dropped. Take the next step, briefly.")
    (restart "started over, and was cut off again" "Give all of it again, much shorter.")
    (cut-call "was cut off inside a tool call" "Nothing ran. Go on in smaller steps.")
    (unreadable-call "had a tool call that could not be read"
                     "Nothing ran. Call the tool again, with its arguments as one JSON object.")
    (possible-call "had a tool call in its text"
                   "Nothing ran. To call the tool, reply with the call alone. \
                    If it was only an example, give your answer again, and end by saying so.")))

(define (reply-flaw reply) (assoc-ref reply 'flaw #f))
(define (flaw-description flaw) (first (assoc-ref flaws flaw)))
(define (flaw-remedy flaw) (second (assoc-ref flaws flaw)))

(define (flawed flaw text)
  (alist-cons 'flaw flaw (revise-reply `((content . ,text)))))

(define think-block "(?s)^\\s*<think(?:ing)?>(.*?)(?:</think(?:ing)?>\\s*(.*)|$)")

;; Some chat templates write the opening tag themselves, so a closing one may be the first. It ends
;; its line, outside any code.
(define unopened-think-block
  "(?s)^((?:```.*?```|`[^`\n]*`|(?!```|</think>).)*+)</think>[ \r]*(?:\n\\s*(.*)|$)")

(define (without-think-block reply)
  (let ((text (reply-text reply)))
    (match (cond ((string-null? text) #f)
                 ((string-contains text "<think") (regexp-search think-block text))
                 ((string-contains text "</think>") (regexp-search unopened-think-block text))
                 (else #f))
      ((_ thought answer)
       (without-think-block
        (revise-reply `((content . ,(or answer ""))
                        (thinking . ,(concat (assoc-ref reply 'thinking) (string-trim thought)))))))
      (#f reply))))

;; The end of TEXT has come four times before, with the same text in between.
(define (ends-in-a-loop? text)
  (let ((length (string-length text)))
    (and (> length 400)
         (match (reverse (string-split text (string-copy text (- length 80))))
           ((_ a b c _ . _) (string=? a b c))
           (_ #f)))))

(define (with-written-calls reply written progress)
  (let* ((text (reply-text reply))
         (after (assoc-ref written 'after ""))
         (to-last-call (without-suffix text after))
         (before (string-trim (assoc-ref written 'before "")))
         (calls (assoc-ref written 'calls))
         (doubt (assoc-ref written 'doubt)))
    (cond ((and (eq? doubt 'much) (eq? (assoc-ref progress 'flaw) 'possible-call))
           (log-note "The answer quotes a tool call, which was not run.")
           reply)
          (doubt (flawed 'possible-call to-last-call))
          ((null? calls) (flawed (if (cut-off? reply) 'cut-call 'unreadable-call) before))
          ((calls-in-text? (assoc-ref reply 'model))
           (cons* '(done . "tool_calls")
                  (cons 'tool-calls (map (lambda (call) (text-call (first call) (second call)))
                                         calls))
                  (if (string-null? after) reply (revise-reply `((content . ,to-last-call))))))
          (else (alist-cons 'done "tool_calls"
                            (revise-reply `((content . ,before) (calls . ,calls))))))))

;;; Asking for text

;;> Ask MODEL once, offering no tools, and return its text. OPTIONS are `model-turn`'s.
(define (ask-for-text model options)
  (let ((reply (without-think-block (model-turn model (cons '(tools . #f) options)))))
    (skip-tools (reply-calls reply) "no tools were offered")
    (reply-text reply)))

;;> `nudge` MODEL with REQUEST, and return the text that it writes, or "". OPTIONS are
;;> `model-turn`'s. Unlike `ask-for-text` it offers the tools, so that the request hits the prompt
;;> cache, but runs no call. If the reply is a call or of no use, it asks once more without them.
(define (ask-for-report model options request)
  (define (ask options request)
    (nudge request)
    (let ((reply (parameterize ((current-options options))
                   (tidy-reply (ask-model model options #f)))))
      (skip-tools (waiting-calls) "only text is wanted now")
      (and (null? (reply-calls reply)) (not (reply-flaw reply)) (not (empty-reply? reply))
           (reply-text reply))))
  (or (ask options request)
      (ask (cons '(tools . #f) options) (concat "Call no tool; reply in plain text. " request))
      ""))
