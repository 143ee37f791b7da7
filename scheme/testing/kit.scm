;;; The kit that `nodwyn test` loads before a test file. Tests run in an interpreter of their
;;; own, so nothing here can clash with the strategy under test, whose names `evaluate` reaches.

(define all-tests '())

;;> `(test name body ...)` define a test. It gets a new session, with whatever the file gives
;;> outside any test. It fails on an error, or if part of its script is left unused.
(define-syntax test
  (syntax-rules ()
    ((_ name body ...)
     ;; The last #t keeps the last check out of tail position, where its line would be lost.
     (%add-test! name (lambda () body ... #t)))))

(define (%add-test! name thunk) (set! all-tests (alist-cons name thunk all-tests)))
(define (%test-names) (map car (reverse all-tests)))
(define (%run-test index) ((cdr (list-ref (reverse all-tests) index))))

;;; Before the first turn

;;> Load STRATEGY after the library: a shipped strategy's name, or a path from the test file.
(define (given-strategy strategy) (%given-strategy strategy))

;;> `(given-code form ...)` load the FORMs, which are not quoted, as one more strategy file.
(define-syntax given-code
  (syntax-rules ()
    ((_ form ...) (%given-code '(form ...)))))

(define (%given-code forms) (%code (%sources forms)))
(define (%sources forms) (string-join (map %source forms) "\n"))

(define (%source form)
  (let ((port (open-output-string)))
    (write form port)
    (get-output-string port)))

;;> `(given-model name field ...)` configure a model, or change it between turns. Each FIELD is
;;> as in config.toml: `'(labels "worker")`, `'(num_ctx . 8192)`. "control" is always there.
;;> A model's context is 32768 unless given, and its host is NAME.invalid:443.
(define (given-model name . fields) (%given-model name fields))

;;> `(given-options option ...)` take the flags of `nodwyn run`: `'(judge . "NAME")`,
;;> `'(delegates "NAME" ...)` and `'(until . "COMMAND")`.
(define (given-options . options) (%given-options options))

;;> Give the project an AGENTS.md with this TEXT.
(define (given-instructions text) (%given-instructions text))

;;> `(given-files file ...)` put files in the test's project, for `project-read` and
;;> `project-files`. Each is a pair such as `'("src/a.py" . "x = 1")`. It works between turns too.
(define (given-files . files)
  (%given-files (map (lambda (file) (list (car file) (cdr file))) files)))

;;; The script

;;> `(given-replies who step ...)` queue replies for WHO: a model, or a context's agent name
;;> such as "planner", whose queue comes first. A step is a string, or what `reply`, `call`,
;;> `cut-off`, `failure`, `steering` or `stop` gives. A request with no step left fails the test.
(define (given-replies who . steps) (%given-replies who (map %step steps)))

(define (%step step)
  (cond ((string? step) (reply step))
        ((pair? step) step)
        (else (%fail "a step is a string, or what reply, call or failure gives, but not " step))))

;;> `(reply text call ...)` a reply with TEXT and any number of calls.
(define (reply text . calls)
  `((content . ,text) (calls ,@(append-map (lambda (step) (assoc-ref step 'calls)) calls))))

;;> `(call tool arg ...)` a reply that calls TOOL. Each ARG is a pair such as
;;> `'(path . "a.txt")`. A single string is taken as the arguments' JSON text, valid or not.
(define (call tool . args)
  `((calls (,tool ,(if (and (pair? args) (string? (car args))) (car args) (json-emit args))))))

;;> A reply whose TEXT reached the output limit.
(define (cut-off text) `((content . ,text) (done . "length")))

;;> A request that fails for good with an error of KIND, a symbol such as `rate-limit`.
(define (failure kind) `((failure . ,kind)))

;;> Like STEP, but the user types TEXT to steer the turn while the model is replying.
(define (steering text step) (cons `(steering . ,text) (%step step)))

;;> The user stops the turn while the model is replying.
(define (stop) '((stop . #t)))

;;> `(given-results tool result ...)` queue results for a core tool, whether a model or the
;;> strategy calls it: each a string, or what `tool-error` or `command-result` gives. No tool
;;> really runs; with nothing queued, the result is "ok".
(define (given-results tool . results)
  (%given-results tool (map (lambda (one) (if (string? one) `((text . ,one)) one)) results)))

;;> The result of a tool that failed, saying TEXT.
(define (tool-error text) `((text . ,text) (status . "error")))

;;> The result of a command that printed TEXT and ended with the status EXIT.
(define (command-result exit text)
  `((text . ,text) (exit . ,exit) (status . ,(if (eqv? exit 0) "ok" "error"))))

;;> `(given-answers answer ...)` queue the user's answers, #t or #f, to `ask-user`.
(define (given-answers . answers) (%given-answers answers))

;;> `(given-returns primitive value ...)` queue what a primitive that looks outside returns, such as
;;> `project-read`, `session-list` or `current-second`. With nothing queued, it sees the test's own
;;> project and sessions; one that would reach further, such as `egress`, fails the test.
(define (given-returns primitive . values) (%given-returns primitive values))

;;; Running

;;> Send MESSAGE and return the turn's answer. A turn that ends any other way raises its error;
;;> the kind is `stopped` if it was stopped.
(define (run-turn message) (%run-turn message))

;;> Close the session and resume it, with its strategy loaded afresh.
(define (resume) (%reopen #t))

;;> Close the session and open another in the same project.
(define (new-session) (%reopen #f))

;;> `(evaluate form ...)` run the FORMs in the session, as `nodwyn eval` does, and return the
;;> last value, which must be data that `read` can read back.
(define-syntax evaluate
  (syntax-rules ()
    ((_ form ...) (%evaluate-forms '(form ...)))))

(define (%evaluate-forms forms)
  (let ((text (%evaluate (%sources forms))))
    (and text (read (open-input-string text)))))

;;; What happened

;;> The name of the model of each request so far, in order.
(define (models-asked) (map (lambda (request) (assoc-ref request 'model)) (%requests #f)))

;;> `(request-to who [n])` request N (from 1; the last unless given) to a model or an agent:
;;> an alist of `model`, `agent`, `tools` (names), `options` (the body's other keys), `system`, and
;;> `messages`, which are texts.
(define (request-to who . n)
  (let* ((requests (%requests who))
         (n (if (pair? n) (car n) (max 1 (length requests)))))
    (unless (<= 1 n (length requests))
      (%fail "there is no request " n " to " who ", which was sent " (length requests)))
    (list-ref requests (- n 1))))

;;> `(sent who [n])` all the text of that request: its system prompt, then its messages.
(define (sent who . n)
  (let ((request (apply request-to who n)))
    (string-join (cons (assoc-ref request 'system) (assoc-ref request 'messages)) "\n")))

;;> `(offered who [n])` the sorted names of the tools that the request offered.
(define (offered who . n)
  (list-sort string<? (assoc-ref (apply request-to who n) 'tools)))

;;> The names of the core tools that have run, in order.
(define (tools-run) (map (lambda (call) (assoc-ref call 'name)) (calls-run)))

;;> The calls that they ran, a model's and the strategy's: alists of `name` and `args` (JSON text).
(define (calls-run) (%calls-run))

;;> The session's events of KIND, such as "context.narrow", as alists with the log's fields.
(define (events kind) (%events kind))

;;> The notes that the user was shown, one a line.
(define (notes) (%texts "note"))

;;> The questions that the user was asked, one a line.
(define (questions) (%texts "confirm"))

(define (%texts kind)
  (string-join (map (lambda (event) (assoc-ref event 'text)) (events kind)) "\n"))

;;; Checks

(define (%fail . parts)
  (define (shown part) (if (string? part) part (%source part)))
  (raise-error 'check (string-join (map shown parts) "")))

;;> `(check expression)` fail the test if EXPRESSION is #f.
(define-syntax check
  (syntax-rules ()
    ((_ expression) (%check expression 'expression))))

(define (%check value expression)
  (unless value (%fail (%source expression) " is false")))

;;> Fail the test unless ACTUAL is `equal?` to EXPECTED.
(define (check-equal expected actual)
  (unless (equal? expected actual)
    (%fail "expected " (%source expected) "\nbut got  " (%source actual))))

;;> `(check-contains text part ...)` fail the test unless TEXT has each PART, in that order.
(define (check-contains text . parts)
  (fold (lambda (part from)
          (let ((at (string-contains text part from)))
            (unless at
              (%fail "expected " (%source part)
                     (if (string-contains text part) " later than it comes in:\n" " in:\n") text))
            (+ at (string-length part))))
        0 parts))

;;> `(check-lacks text part ...)` fail the test if TEXT has any PART.
(define (check-lacks text . parts)
  (for-each (lambda (part)
              (when (string-contains text part)
                (%fail "did not expect " (%source part) " in:\n" text)))
            parts))

;;> `(check-error kind body ...)` fail the test unless BODY raises an error whose kind is the
;;> symbol KIND. It returns the error's message.
(define-syntax check-error
  (syntax-rules ()
    ((_ kind body ...) (%check-error kind (lambda () body ... #t)))))

(define (%check-error kind thunk)
  (guard (error ((eq? (error-kind error) kind) (error-object-message error)))
    (thunk)
    (%fail "expected an error of kind " kind ", but there was none")))

;; A test file's own `reply` or `events` must not change the kit.
(seal-library! '())
