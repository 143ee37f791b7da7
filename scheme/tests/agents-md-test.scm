(define (prompt) (evaluate (session-system-prompt)))
(define (read-file path) (call "fs-read" `(path . ,path)))
(define (times-in text part) (- (length (string-split text part)) 1))

(test "CLAUDE.md is read only where there is no AGENTS.md"
  (given-files '("CLAUDE.md" . "CLAUDE RULE"))
  (check-contains (prompt) "project's CLAUDE.md:\nCLAUDE RULE")
  (given-files '("AGENTS.md" . "AGENTS RULE"))
  (resume)
  (check-lacks (prompt) "CLAUDE"))

(test "imports are followed from the importing file, each once, and not from code"
  (given-files '("AGENTS.md" . "See @docs/a.md. `@no.md` me@no.md @nobody @/ui/card\n```\n@no.md\n```")
               '("docs/a.md" . "RULE A (@../b.json) @../AGENTS.md @a.md")
               '("b.json" . "RULE B")
               '("no.md" . "UNWANTED"))
  (check-contains (prompt) "docs/a.md:\nRULE A" "b.json:\nRULE B")
  (check-equal 1 (times-in (prompt) "RULE A"))
  (check-lacks (prompt) "UNWANTED")
  (check-equal "" (notes)))

(test "a project cannot import from outside, nor a secret"
  (given-files '("AGENTS.md" . "@../a.md @~/b.md @/c.md @.env") '(".env" . "TOKEN=hunter2hunter2"))
  (check-lacks (prompt) "hunter2")
  (check-equal 3 (times-in (notes) "leads outside the project"))
  (check-contains (notes) ".env was skipped: it may hold secrets"))

(test "a folder's instructions come once, when the model first uses a file under it"
  (given-files '("api/AGENTS.md" . "API RULE") '("api/[id]/CLAUDE.md" . "ID RULE")
               '("node_modules/x/AGENTS.md" . "STRANGER"))
  (given-replies "control" (read-file "node_modules/x/a.js") (read-file "./a.py")
                 (read-file "./web/../api/[id]/a.py") (read-file "api/b.py") "Done.")
  (run-turn "go")
  (check-lacks (sent "control" 2) "RULE" "STRANGER")
  (check-contains (sent "control" 4) "under api/" "API RULE" "ID RULE")
  (check-equal 1 (times-in (sent "control") "API RULE")))

(test "after a compaction they come again"
  (given-files '("api/AGENTS.md" . "API RULE"))
  (given-replies "control" (read-file "api/a.py") "Done." "Note." (read-file "api/a.py") "Done.")
  (for-each run-turn '("go" "/compact" "more"))
  (check-contains (sent "control") "Note." "API RULE"))

(test "what a session of the first release recorded gives the prompt that it had"
  (given-returns 'project-info '((root . "/r") (platform . "linux") (instructions . "Be brief.")))
  (check (string-suffix? "is left.\n\nThe project's AGENTS.md:\nBe brief." (prompt))))
