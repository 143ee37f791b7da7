(define (given-skills)
  (given-files
   '(".agents/skills/release/SKILL.md" . "---\r\ndescription: Ship it\r\n---\r\nTAG IT")
   '(".claude/skills/release/SKILL.md" . "---\ndescription: SECOND\n---\n")
   '(".claude/skills/deploy/SKILL.md"
     . "---\ndescription: D\ndisable-model-invocation: true\n---\nPUSH")
   '(".agents/skills/bare/SKILL.md" . "no front matter")))

(define (load-skill name) (call "skill" `(name . ,name)))

(test "the prompt lists each skill's name and description, and no body"
  (given-skills)
  (check (string-suffix? "skill:\n- release: Ship it" (evaluate (session-system-prompt))))
  (check-contains (notes) "bare/SKILL.md was skipped"))

(test "with no skills, there is no word of them and no tool"
  (check-lacks (evaluate (next-request)) "skill"))

(test "a skill is loaded once, and outlasts a resume and a compaction"
  (given-skills)
  (given-replies "control" (load-skill "release") (load-skill "release") "Done." "Note." "Ok.")
  (run-turn "go")
  (check-equal 2 (length (string-split (sent "control") "TAG IT")))
  (resume)
  (for-each run-turn '("/compact" "more"))
  (check-contains (sent "control") "/.agents/skills/release:\nTAG IT" "Note."))

(test "a skill that is hidden from the model is the user's to call"
  (given-skills)
  (given-replies "control" (load-skill "deploy") "Sorry." "Done.")
  (run-turn "go")
  (check-lacks (sent "control") "PUSH")
  (check-equal "Done." (run-turn "/deploy to staging"))
  (check-contains (sent "control") "to staging" "PUSH"))

(test "a hook that refuses the call keeps the skill out"
  (given-skills)
  (given-code (add-hook! 'before-tool (lambda (call) (refuse "no"))))
  (given-replies "control" (load-skill "release") "Sorry.")
  (run-turn "go")
  (check-lacks (sent "control") "TAG IT"))

(test "a skill is kept from the model however YAML spells true"
  (define (skill name value)
    (cons (string-append ".agents/skills/" name "/SKILL.md")
          (string-append "---\ndescription: D\ndisable-model-invocation: " value "\n---\n")))
  (given-files (skill "a" "True") (skill "b" "true # mine") (skill "c" "yes") (skill "d" "false"))
  (check (string-suffix? "skill:\n- d: D" (evaluate (session-system-prompt)))))
