(define (answer-to . replies)
  (apply given-replies "control" replies)
  (run-turn "go"))

(define (times count text) (apply string-append (make-list count text)))

(test "a think block is thinking, with or without its opening tag"
  (check-equal "Yes." (answer-to "\n<think>\nHmm.\n</think>\n\nYes."))
  (check-equal "No." (answer-to "Well.\r\n</think>\r\n\r\nNo."))
  (check-equal "4." (answer-to "I should answer.</think>\n4."))
  (check-equal "Maybe." (answer-to "<think>A</think><thinking>B</thinking>Maybe."))
  (check-equal "Hmm." (assoc-ref (car (events "llm.revised")) 'thinking))
  (check-lacks (sent "control") "think>" "Hmm." "Well."))

(test "a reply of nothing but thinking is empty, even if the block is not closed"
  (check-equal "Done." (answer-to "<think>Open the test.</think>\n" "<think>And then" "Done."))
  (check-contains (sent "control") "was empty" "was empty"))

(test "an answer may speak of the tags"
  (for-each (lambda (text) (check-equal text (answer-to text)))
            '("Strip `<think>` and `</think>`." "It ends at </think>, always." "Split at `</think>`"
              "Like this:\n```\n<think>\nHmm.\n</think>\n```" "It ends so:\n```\n</think>\n```")))

(test "a call inside the thinking does not run"
  (answer-to "<think>\n<tool_call>{\"name\": \"fs-read\", \"arguments\": {}}</tool_call>\n</think>No.")
  (check-equal '() (tools-run)))

(test "real calls stay when the thinking is taken out"
  (answer-to (reply "<think>Hmm.</think>" (call "fs-read")) "Done.")
  (check-equal '("fs-read") (tools-run)))

(test "a reply that loops until it is cut off is not fed back"
  (for-each (lambda (unit)
              (check-equal "Done." (answer-to (cut-off (times 300 unit)) "Done."))
              (check-lacks (sent "control") (times 4 unit)))
            (list "Let me look at the file again. " "ha" "もう一度見ます。"
                  (string-join (map number->string (iota 60)))))
  (check-contains (sent "control") "repeated itself"))

(test "a model that always loops is given up on, and the error says so"
  (check-contains (check-error 'stuck
                               (apply answer-to (make-list 4 (cut-off (times 99 "Again. ")))))
                  "repeated itself"))

(test "rows that end alike are no loop, and a whole reply may repeat itself"
  (let ((rows (string-join (map (lambda (n) (string-append (number->string n) (times 20 " same.")))
                                (iota 20)))))
    (check-equal (string-append rows "End.") (answer-to (cut-off rows) "End."))
    (check-equal (times 200 "ha ") (answer-to (times 200 "ha ")))))

(define opening "First I will explain how the parser works")

(test "a reply that starts over after a cut-off is the whole answer"
  (check-equal (string-append opening ". It is simple.")
               (answer-to (cut-off opening) (string-append opening ". It is simple."))))

(test "one that is cut off again is not fed back"
  (check-equal "In short: simple."
               (answer-to (cut-off opening) (cut-off opening) "In short: simple."))
  (check-equal 2 (length (string-split (sent "control") opening)))
  (check-contains (sent "control") "started over"))

(test "ask-for-text leaves no call unanswered, and no thinking in the text"
  (given-replies "control" (reply "<think>Hmm.</think>Text." (call "fs-read")))
  (check-equal '("Text." ()) (evaluate (add-message "go")
                                       (let ((text (ask-for-text "control" '())))
                                         (list text (waiting-calls)))))
  (check-equal '() (offered "control")))
