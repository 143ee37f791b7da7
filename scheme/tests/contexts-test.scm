(define (ask-conversation)
  (given-replies "control" "Yes.")
  (run-turn "still there?")
  (sent "control"))

(test "a folded context gives its value and leaves no trace"
  (check-equal 7 (evaluate (with-folded-context ("S" "aside") (add-message "secret") 7)))
  (check-lacks (ask-conversation) "secret"))

(test "a folded context folds when its body raises or escapes"
  (check-equal '(0 0 0)
               (evaluate
                (define (depth-after thunk) (thunk) (assoc-ref (context-info) 'depth))
                (map-in-order
                 depth-after
                 (list (lambda () (guard (e (#t e)) (with-folded-context (#f #f) (error "x"))))
                       (lambda () (call/cc (lambda (k) (with-folded-context (#f #f) (k 1)))))
                       (lambda ()
                         (guard (e (#t e))
                           (guard (e (#f e))
                             (with-folded-context (#f #f) (raise-continuable 1))))))))))

(test "a folded context folds when the user stops the turn"
  (given-replies "control" (stop))
  (check-error 'stopped
    (evaluate (with-folded-context ("S" "aside") (add-message "secret") (model-turn))))
  (check-lacks (ask-conversation) "secret"))

(test "a narrowed context widens after an error, with its waiting calls answered"
  (given-replies "control" (reply "Working." (call "fs-read")))
  (check-equal '("boom" 0)
               (evaluate
                (let ((text (guard (e (#t (error-text e)))
                              (with-narrowed-context ("S" "aside")
                                (add-message "the task")
                                (model-turn)
                                (error "boom")))))
                  (list text (assoc-ref (context-info) 'depth)))))
  (check-contains (ask-conversation) "the task" "Working." "not executed"))

(test "an inner narrowing widens into the outer one, and no further"
  (check-equal '("outer" "inner")
               (evaluate (add-message "conversation")
                         (with-narrowed-context (#f "a")
                           (add-message "outer")
                           (with-narrowed-context (#f "b") (add-message "inner"))
                           (context-messages)))))
