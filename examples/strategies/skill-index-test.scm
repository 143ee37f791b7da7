(given-strategy "skill-index.scm")
(given-files '("docs/guides/release.md" . "# How to release\nTAG IT"))

(test "the prompt lists each guide by its first line alone"
  (check-contains (evaluate (session-system-prompt)) "docs/guides/release.md: How to release")
  (check-lacks (evaluate (session-system-prompt)) "TAG IT"))

(test "/guide hands one over, and a wrong name lists them"
  (given-replies "control" "Done.")
  (run-turn "/guide release ship 2.0")
  (check-contains (sent "control") "ship 2.0" "TAG IT")
  (check-contains (check-error 'usage (run-turn "/guide deploy now")) "release.md"))
