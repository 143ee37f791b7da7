;;; The names that change the library when you define or `set!` them. Any other name of the
;;; library is like a standard one: your definition applies from your file on, so that a
;;; `model-for` or a `run-task` of your own cannot break the shipped code by accident.

(seal-library!
 '(agent-turn handle-message run-rounds run-calls
   system-prompt full-system-prompt project-instructions
   ask-or-compact final-answer? stuck? advise-model remembered-rounds repeat-limit slip-limit
   sub-agent sub-agent-rounds sub-agent-depth side-by-side-limit
   delegate-prompt describe-delegates
   plan-gate planner-prompt planner-brief
   judge-plan judge-prompt plan-score passing-score plan-revisions
   maybe-compact compact-next-round compact-context compact-threshold
   handover-prompt summary-pieces verbatim-messages verbatim-share
   route-rule diverged? stronger-model escalation-limit
   optimize-sessions optimizer-prompt))
