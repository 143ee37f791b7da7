(given-code
 (define-agent-tool "research" "Find something out"
   '(("question" "string" "What to find out") ("depth" "integer" "How hard to try" optional))
   (lambda (call args) "found")))

(define (last-result) (last (assoc-ref (request-to "control") 'messages)))

(define (result-of . call-parts)
  (given-replies "control" (apply call call-parts) "Ok.")
  (run-turn "go")
  (last-result))

(test "bad arguments come back as a result that says what to send"
  (for-each (lambda (example)
              (given-replies "control" (call "research" (first example)) "Ok.")
              (run-turn "go")
              (check-contains (last (assoc-ref (request-to "control") 'messages)) (second example)))
            '(("{\"question\":" "one JSON object")
              ("[1]" "one JSON object")
              ("{}" "\"question\" is a required")
              ("{\"question\": null}" "\"question\" is a required")
              ("{\"question\": \"q\", \"depth\": \"3\"}" "`depth`: \"3\" is not of type"))))

(test "a hidden tool is offered only where it is named"
  (given-code (define-agent-tool "peek" "Peek" '() (lambda (call args) "seen") '((hidden . #t))))
  (given-replies "control" (call "peek") "Ok." (call "peek") "Ok.")
  (run-turn "go")
  (check-contains (sent "control") "not offered a tool peek")
  (evaluate (sub-agent "S" "T" '("peek")))
  (check-contains (sent "sub-agent") "seen"))

(test "a badly declared tool is refused where it is declared"
  (check-error 'usage (evaluate (define-agent-tool "t" "doc" '("question" "string" "doc") list))))

(test "a fourth item other than optional is refused, and the error points to JSON Schema"
  (check-contains
   (check-error 'usage (evaluate (define-agent-tool "t" "d" '(("s" "string" "d" (enum "a"))) list)))
   "(enum \"a\")" "JSON Schema"))

(test "a wrong option, handler or schema is refused where it is declared"
  (check-contains (check-error 'usage
                               (evaluate (define-agent-tool "t" "d" '() list '((hiden . #t)))))
                  "no option hiden")
  (check-error 'usage (evaluate (define-agent-tool "t" "d" '() (lambda (args) ""))))
  (check-error 'usage (evaluate (define-agent-tool "t" "d" "{\"type\":" list)))
  (check-error 'usage (evaluate (define-agent-tool "t" "d" "{\"type\": \"text\"}" list))))

(test "a JSON Schema is offered as it is, and nested arguments are checked against it"
  (given-code
   (define-agent-tool "set" "Set"
     (json-emit '((type . "object") (required . #("to"))
                  (properties (to (type . #("array" "null")) (items (enum . #("a" "b")))))))
     (lambda (call args) (concat (assoc-ref args 'to)))))
  (check-equal "#(\"a\")" (result-of "set" "{\"to\": [\"a\"]}"))
  (check-equal "#f" (result-of "set" "{\"to\": null}"))
  (check-contains (result-of "set" "{\"to\": [\"a\", \"c\"]}") "nothing was done" "`to.1`")
  (check-contains (evaluate (next-request)) "\"enum\":[\"a\",\"b\"]"))

(test "a wrapped tool keeps its description and schema, and its failures"
  (given-code
   (wrap-tool! "fs-read" (lambda (inner call args) (inner (alist-cons 'limit 5 args)))))
  (given-results "fs-read" (tool-error "no such file"))
  (check-equal "no such file" (result-of "fs-read" '(path . "a")))
  (check-equal '("error" "error")
               (map (lambda (result) (assoc-ref result 'status)) (events "tool.result")))
  (check-contains (assoc-ref (car (calls-run)) 'args) "\"limit\":5")
  (check (evaluate (equal? (tool-spec "fs-read") (built-in-tool "fs-read")))))

(test "wrappers stack, on agent tools too, and can reword the description"
  (given-code
   (define (wrap! tool mark)
     (wrap-tool! tool (lambda (inner call args) (concat (assoc-ref (inner args) 'text) mark))
                 `((doc . ,(lambda (old) (concat old mark))))))
   (for-each wrap! '("fs-read" "fs-read" "research") '("1" "2" "3")))
  (check-equal "ok12" (result-of "fs-read" '(path . "a")))
  (check-equal "found3" (result-of "research" '(question . "q")))
  (check-contains (result-of "research") "required")
  (check (evaluate (equal? (assoc-ref (tool-spec "fs-read") 'description)
                           (concat (assoc-ref (built-in-tool "fs-read") 'description) "12")))))

(test "a new schema for a built-in tool is checked"
  (given-code (wrap-tool! "shell-exec" #f
                          '((schema . "{\"type\": \"object\", \"maxProperties\": 1}"))))
  (check-contains (result-of "shell-exec" '(command . "ls") '(timeout . 1)) "Bad arguments")
  (check-equal "ok" (result-of "shell-exec" '(command . "ls"))))

(test "calls to a wrapped built-in tool keep their order"
  (given-code
   (wrap-tool! "fs-edit" (lambda (inner call args)
                           (when (equal? (assoc-ref args 'path) "slow") (sleep 1) (sleep 1))
                           (log-note (assoc-ref args 'path)))))
  (given-replies "control"
    (reply "" (call "fs-edit" '(path . "slow")) (call "fs-edit" '(path . "quick"))) "Ok.")
  (run-turn "go")
  (check-equal "slow\nquick" (notes)))

(test "a removed tool is offered to nobody, and stays removed when it is wrapped"
  (given-code (for-each remove-tool! '("fs-search" "research")) (wrap-tool! "fs-search" #f))
  (check-contains (result-of "fs-search") "not offered")
  (check-lacks (string-join (offered "control")) "fs-search" "research")
  (given-replies "sub-agent" "Ok.")
  (evaluate (sub-agent "S" "T" '("fs-read" "fs-search")))
  (check-equal '("fs-read") (offered "sub-agent")))

(test "the user is told of a tool to wrap or remove that is not there"
  (given-code (remove-tool! "shell") (wrap-tool! "read" #f))
  (result-of "fs-read")
  (check-contains (notes) "tool shell, but there is none" "tool read, but there is none"))
