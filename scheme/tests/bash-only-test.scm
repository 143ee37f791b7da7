(given-strategy "bash-only")

(test "one block runs a reply, and its output comes back as a message"
  (given-replies "control" "Looking.\n```bash\ncat a\nls\n```\nINVENTED\n```bash\nrm a\n```"
                 "Done.")
  (given-results "shell-exec" (command-result 0 "hello"))
  (check-equal "Done." (run-turn "go"))
  (check-equal '() (offered "control"))
  (check-contains (assoc-ref (car (calls-run)) 'args) "cat a\\nls\"")
  (check-equal '("shell-exec") (tools-run))
  (check-contains (sent "control") "go" "```bash" "Looking." "hello")
  (check-lacks (sent "control") "INVENTED"))

(test "the user's hook can refuse a command"
  (given-code (add-hook! 'before-tool
                (lambda (call)
                  (when (string-contains (assoc-ref (call-args call) 'command) "rm")
                    (refuse "no rm")))))
  (given-replies "control" "```bash\nrm a\n```" "Sorry.")
  (run-turn "go")
  (check-equal '() (tools-run))
  (check-contains (sent "control") "no rm"))

(test "a plan may hold a block, and a reviewer reads with its own tools"
  (given-strategy "plan")
  (given-strategy "review")
  (given-replies "planner" "Run\n```bash\nmake\n```\nand report.")
  (given-replies "control" "Done.")
  (given-replies "reviewer" "{\"name\": \"fs-read\", \"arguments\": {\"path\": \"a\"}}" "APPROVED")
  (run-turn "go")
  (check-contains (sent "control" 2) "and report.")
  (check-equal '("fs-read") (tools-run)))
