(given-code
 (define-agent-tool "put" "Put" '(("text" "string" "T") ("count" "integer" "N" optional))
   (lambda (call args)
     (log-note (concat "put " (assoc-ref args 'text) (assoc-ref args 'count ""))))))

(define (lines . parts) (string-join parts "\n"))
(define (json text) (string-append "{\"name\": \"put\", \"arguments\": {\"text\": \"" text "\"}}"))
(define (tagged text) (lines "<tool_call>" (json text) "</tool_call>"))
(define (fenced text) (lines "```json" text "```"))

(define (answer-to . replies)
  (apply given-replies "control" replies)
  (run-turn "go"))

(define (puts) (filter (lambda (line) (string-prefix? "put " line)) (string-lines (notes))))

(test "a call runs in each form that models write"
  (for-each (lambda (text) (check-equal "Done." (answer-to text "Done.")))
            (list (lines "I will." (tagged "1"))
                  (string-append "I will.<tool_call>" (json "2"))
                  (json "3")
                  (fenced (json "4"))
                  (lines "<function=put>" "<parameter=text>" "5" "</parameter>" "</function>"
                         "</tool_call>")
                  "<tool_call><function=put>{\"text\": \"6\"}</function></tool_call>"
                  "{\n  \"name\": \"put\",\n  \"parameters\": {\"text\": \"7\"}\n}"
                  (string-append "[TOOL_CALLS] [" (json "8") ", " (json "9") "]")
                  "{\"function\": {\"name\": \"put\", \"arguments\": \"{\\\"text\\\": \\\"10\\\"}\"}}"
                  (fenced (tagged "11"))
                  (string-replace (lines "Now." (tagged "12") "") "\n" "\r\n")
                  "[TOOL_CALLS]put[ARGS]{\"text\": \"13\"}[TOOL_CALLS]put{\"text\": \"14\"}"))
  (check-equal (map (lambda (n) (string-append "put " (number->string n))) (iota 14 1)) (puts)))

(test "what the model invented after its calls is dropped, later calls too"
  (answer-to (lines "Two steps." (tagged "a") (tagged "b") "It worked. I FIXED IT." (tagged "c"))
             (cut-off (lines (json "d") "The tests PASSED and"))
             "Done.")
  (check-equal '("put a" "put b" "put d") (puts))
  (check-contains (sent "control") "Two steps.")
  (check-lacks (sent "control") "FIXED" "PASSED" "<tool_call>" "cut off"))

(test "arguments may hold braces, the markup itself and raw line ends"
  (answer-to (tagged "} </tool_call> \\\" {") (tagged "é\n\t日本") "Done.")
  (check-equal "put } </tool_call> \" {\nput é\n\t日本" (notes)))

(test "XML values are text, unless the schema says otherwise"
  (answer-to (lines "<tool_call>" "<function=put>" "<parameter=text>" "  [1]" "" "</parameter>"
                    "<parameter=count>2</parameter>" "</function>" "</tool_call>")
             "Done.")
  (check-equal "put   [1]\n2" (notes)))

(test "an answer that only quotes the markup runs nothing"
  (for-each (lambda (text) (check-equal text (answer-to text)))
            (list (string-append "Qwen writes `<tool_call>" (json "a") "</tool_call>` to call.")
                  "<tool_call> is the tag, and <function=NAME> is another."
                  (lines "In Python:" "```python" "text = '''" (tagged "a") "'''" "```")
                  "{\"name\": \"Alice\", \"arguments\": [\"a\"]}"
                  "{\"name\": \"nodwyn\", \"version\": 1, \"arguments\": []}"))
  (check-equal '() (puts)))

(test "a call that may be a quotation is asked about, and may then stand as the answer"
  (for-each (lambda (text) (check-equal text (answer-to text text)))
            (list (lines "Like this:" (fenced (tagged "a")))
                  (lines "Like this:" (fenced (json "a")) "That is all.")
                  (string-append "It writes <tool_call>" (json "a") "</tool_call> to call.")
                  (string-append "> <tool_call>" (json "a") "</tool_call>")
                  (lines "The form is" (fenced "{\"name\": \"put\", \"arguments\": {...}}"))
                  "{\"name\": \"get_weather\", \"arguments\": {}}"))
  (check-equal '() (puts))
  (check-contains (sent "control") "reply with the call alone")
  (check-contains (notes) "was not run"))

(test "a reply that ends in a call as JSON is never the answer"
  (let ((text (lines "I will put it." (fenced (json "a")))))
    (check-equal "Done." (answer-to text (json "a") "Done."))
    (check-contains (check-error 'stuck (answer-to text text text text)) "call in its text"
                    "--strategy small"))
  (check-equal '("put a") (puts)))

(test "a call that cannot be read, or is cut off, is asked for again"
  (check-equal "Done."
               (answer-to "<tool_call>{'name': 'put'}</tool_call>\nI FIXED IT."
                          "<function=put>\n<parameter=text>\na\n</function>"
                          (cut-off "<tool_call>{\"name\": \"put\", \"arguments\": {\"text\": \"lo")
                          "Done."))
  (check-equal '() (puts))
  (check-contains (sent "control") "could not be read" "could not be read" "cut off inside")
  (check-lacks (sent "control") "FIXED"))

(test "a written call passes the hooks, and reaches only the tools that were offered"
  (given-code (add-hook! 'before-tool
                (lambda (call) (when (equal? (assoc-ref call 'name) "put") (refuse "not today")))))
  (answer-to (tagged "a") "Done.")
  (check-contains (sent "control") "not today")
  (given-replies "x" "<tool_call>{\"name\": \"shell-exec\", \"arguments\": {}}" "Sorry.")
  (evaluate (sub-agent "S" "T" '("fs-read") "x"))
  (check-contains (sent "x") "not offered")
  (check-equal '() (append (puts) (tools-run))))
