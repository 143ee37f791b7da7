(given-strategy "skills")

(define (given-skills)
  (given-files
   '(".agents/skills/release/SKILL.md"
     . "---\nname: release\ndescription: Use when: shipping\n---\nTAG IT")
   '(".claude/skills/pdf/SKILL.md"
     . "---\r\ndescription: >-\r\n  Fill in\r\n  forms\r\nname: pdf\r\n---\r\n")
   '(".claude/skills/quoted/SKILL.md"
     . "---\ndescription: \"In quotes\"\n---\n")
   '(".agents/skills/deploy/SKILL.md"
     . "---\ndescription: D\ndisable-model-invocation: true\n---\nPUSH")
   '(".agents/skills/bare/SKILL.md" . "description: not front matter")))

(test "the prompt lists each skill's file and description, and no body"
  (given-skills)
  (check-equal '("- .agents/skills/release/SKILL.md: Use when: shipping"
                 "- .claude/skills/pdf/SKILL.md: Fill in forms"
                 "- .claude/skills/quoted/SKILL.md: In quotes")
               (take-right (string-lines (evaluate (session-system-prompt))) 3))
  (check-lacks (evaluate (session-system-prompt)) "TAG IT" "deploy" "bare")
  (check-contains (notes) "bare/SKILL.md is skipped"))

(test "with no skills, the prompt does not speak of them"
  (check-lacks (evaluate (session-system-prompt)) "skill"))

(test "/skill hands one over, even one that is hidden from the model"
  (given-skills)
  (given-replies "control" "Done.")
  (check-equal "Done." (run-turn "/skill deploy to staging"))
  (check-contains (sent "control") "PUSH" "to staging")
  (check-contains (check-error 'usage (run-turn "/skill")) "deploy" "release"))
