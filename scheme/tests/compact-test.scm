;; A context of 8192 has a high water of 4608 tokens, and keeps 3456 bytes word for word.
(given-model "control" '(num_ctx . 8192))
(given-model "small" '(num_ctx . 8192))

(define (bulk word bytes) (string-append word (make-string bytes #\x)))
(define (read-file n) (call "fs-read" `(path . ,n)))

;; One reply that takes its context past the threshold.
(define (filling-round)
  (given-results "fs-read" "FILE")
  (reply (bulk "Thinking aloud" 13000) (read-file 0)))

(define (compactions)
  (filter (lambda (narrow) (assoc-ref narrow 'lasting)) (events "context.narrow")))

(test "a full context goes on from a note, in this turn and the next"
  (given-replies "control" (filling-round) "The note." "Done." "Again.")
  (check-equal "Done." (run-turn "the task"))
  (check-contains (sent "control" 2) "FILE" "handover note")
  (check-equal (offered "control" 1) (offered "control" 2))
  (run-turn "one more thing")
  (check-contains (sent "control") "coding agent" "the task" "The note." "Done." "one more thing")
  (check-lacks (sent "control") "FILE")
  (check-equal '("compaction") (map (lambda (one) (assoc-ref one 'agent)) (compactions))))

(test "the request, the plan and a correction survive two compactions word for word"
  (given-strategy "plan")
  (given-replies "control" "1. The plan." (steering "not in b.py!" (filling-round)) "First note."
                 (filling-round) "Second note." "Done.")
  (run-turn "Fix a.py,\n  exactly so.")
  (check-contains (sent "control") "Fix a.py,\n  exactly so." "1. The plan." "not in b.py!"
                  "Second note.")
  (check-lacks (sent "control") "First note."))

(test "a long paste is clipped, and does not crowd out the request before it"
  (given-replies "control" "Ok." "Seen." "The note." "Ok.")
  (run-turn "never touch b.py")
  (run-turn (string-append (bulk "HEAD" 6000) "TAIL"))
  (run-turn "/compact")
  (run-turn "go on")
  (check-contains (sent "control") "never touch b.py" "HEAD" "left out" "TAIL" "The note.")
  (check (< (string-bytes (car (assoc-ref (request-to "control") 'messages))) 4000)))

(test "a loop that only calls maybe-compact survives such a paste too"
  (given-code (define (agent-turn request) (maybe-compact) (reply-text (model-turn))))
  (apply given-replies "control" (append (make-list 5 "A log.") '("Done.")))
  (check-equal "Done." (run-turn (bulk "Why:" 30000))))

(test "maybe-compact asks only the model that it is given"
  (given-code (define (agent-turn request)
                (run-calls (reply-calls (model-turn "small")))
                (maybe-compact "small")))
  (given-replies "small" (filling-round) "The note.")
  (run-turn "the task")
  (check-equal 1 (length (compactions))))

(test "a threshold above 1 counts tokens, and a procedure may give it"
  (given-code (define (compact-threshold) 1500))
  (given-results "fs-read" "short" (bulk "A" 1600) (bulk "B" 1400))
  (given-replies "control" (read-file 0) (reply "" (read-file 1) (read-file 2)) "Note." "Done.")
  (check-equal "Done." (run-turn "the task"))
  (check-contains (sent "control" 3) "Bxx" "handover note"))

(test "a redefined compact-context is used as it fills, on /compact and after an overflow"
  (given-code (define (compact-context model focus)
                (narrow-context #f "mine" '((lasting . #t) (messages "Go on.")))
                "MINE")
              (add-hook! 'after-compact log-note))
  (given-replies "control" (filling-round) "Done." (failure 'overflow) "Done.")
  (run-turn "the task")
  (run-turn "/compact")
  (run-turn "more")
  (check-equal "MINE\nMINE\nThe context overflowed.\nMINE" (notes)))

(test "after-compact runs once, in the new context, however the compaction came about"
  (given-code (add-hook! 'after-compact (lambda (note) (nudge "AFTER " note))))
  (given-replies "control" "Ok." "One." "Ok." "Two.")
  (run-turn "the task")
  (run-turn "/compact")
  (run-turn "more")
  (check-equal 2 (length (string-split (sent "control") "AFTER One.")))
  (check-contains (evaluate (compact-context "control" "") (last (context-messages))) "AFTER Two."))

(test "/compact brings back the latest request if a strategy left it out"
  (given-code (define (agent-turn request)
                (narrow-context #f "mine" '((lasting . #t) (messages "In other words.")))
                (run-rounds "control")))
  (given-replies "control" "Done." "The note.")
  (run-turn "THE REQUEST")
  (run-turn "/compact")
  (check-contains (evaluate (string-join (context-messages))) "THE REQUEST" "The note."))

(test "it cannot loop, even when the note is as big as what it replaces"
  (given-replies "control" (filling-round) (bulk "NOTE" 13000) (read-file 9) (read-file 10) "Done.")
  (run-turn "the task")
  (check-equal 1 (length (compactions))))

(test "an overflow compacts and asks again"
  (given-replies "control" (read-file 1) (failure 'overflow) (failure 'overflow) "Note." "Done.")
  (check-equal "Done." (run-turn "the task"))
  (check-contains (sent "control") "the task" "Note."))

(test "an overflow right after a compaction ends the turn"
  (given-replies "control" (read-file 1) (failure 'overflow) "Note." (failure 'overflow))
  (check-error 'overflow (run-turn "the task")))

(test "a server that says overflow to everything ends the turn"
  (apply given-replies "control" (make-list 4 (failure 'overflow)))
  (check-error 'overflow (run-turn "the task"))
  (check-equal '() (compactions)))

(test "a helper hands over its own task, under its own prompt, and still folds away"
  (given-code
   (define-agent-tool "ask" "Ask" '()
     (lambda (call args) (sub-agent "HELPER" "the errand" '("fs-read") "h" '((model . "small"))))))
  (given-replies "control" (call "ask") "Done." "Yes.")
  (given-replies "small" (filling-round) "Helper's note." "Found.")
  (run-turn "PRIVATE")
  (check-contains (sent "small") "HELPER" "the errand" "Helper's note.")
  (for-each (lambda (n) (check-lacks (sent "small" n) "PRIVATE")) '(1 2 3))
  (run-turn "still there?")
  (check-contains (sent "control") "PRIVATE" "Found.")
  (check-lacks (sent "control") "Helper's note."))

(test "a routed worker hands over its task and plan, not earlier requests"
  (given-strategy "route")
  (given-model "small" '(labels "worker"))
  (given-replies "control" "Old plan." "New plan.")
  (given-replies "small" "Ok." (filling-round) "The note." "Done.")
  (run-turn "PRIVATE")
  (run-turn "the task")
  (check-contains (sent "small") "the task" "New plan." "The note.")
  (check-lacks (sent "small") "PRIVATE"))

(test "/compact passes its focus on, and does not ask the model to go on"
  (given-replies "control" "A long answer." "The note." "Ok.")
  (run-turn "the task")
  (check-contains (run-turn "/compact the port numbers") "Compacted.")
  (check-contains (notes) "Compacting" "Compacted")
  (check-contains (sent "control" 2) "keep: the port numbers")
  (run-turn "next")
  (check-contains (sent "control") "the task" "The note." "next")
  (check-lacks (sent "control") "A long answer." "/compact"))

(test "/compact with nothing to compact asks no model"
  (run-turn "/help")
  (check-contains (run-turn "/compact") "nothing to compact"))

(test "compact-next-round waits for its own context's next round"
  (given-code
   (define-agent-tool "tidy" "Tidy" '()
     (lambda (call args) (compact-next-round "the ports") (sub-agent "S" "T" '()))))
  (given-replies "control" (call "tidy") "The note." "Done.")
  (given-replies "sub-agent" "Helped.")
  (run-turn "the task")
  (check-contains (sent "control" 3) "Helped." "keep: the ports")
  (check-equal 1 (length (compactions))))

(test "a threshold of #f turns it off"
  (given-code (define compact-threshold #f))
  (given-replies "control" (filling-round) "Done.")
  (check-equal "Done." (run-turn "the task")))
