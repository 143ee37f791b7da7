;;; --strategy architect: the design of Aider's architect mode. The conversation's model reads and
;;; decides, and the model labelled `editor` makes the change, by tools or SEARCH/REPLACE blocks.

(define architect-instructions
  (string-append
   "You can only read. If files must change, begin your answer with CHANGES: and describe each "
   "change exactly, for an editor who sees nothing else of your work. If not, just answer."))

(define editor-prompt
  (string-append
   "Make the changes that the architect describes, and no others. Read a file before you edit it. "
   "Edit with your tools, or with blocks like this:\n"
   "path/to/file\n<<<<<<< SEARCH\nold lines\n=======\nnew lines\n>>>>>>> REPLACE"))

(define (agent-turn request)
  (nudge architect-instructions)
  (let ((design (run-rounds "control" '((tools "fs-read" "fs-search")))))
    (if (regexp-search "(?m)^\\W*CHANGES\\W*:" design)
        (let ((report (sub-agent (concat editor-prompt (project-instructions))
                                 (concat (task-brief request) "\n\nThe architect says:\n" design)
                                 '("fs-read" "fs-edit" "fs-write") "editor"
                                 `((model . ,(model-for "editor"))))))
          (nudge "The editor reports:\n" report)
          report)
        design)))

(define search-replace-block
  "(?m)^(\\S+)\n(?:```.*\n)?<{7} SEARCH\n((?s:.*?))\n={7}\n((?s:.*?))\n?>{7} REPLACE")

(define-around (written-calls inner text)
  (match (if (member "fs-edit" (current-tools)) (regexp-search-all search-replace-block text) '())
    (() (inner text))
    (blocks `((calls ,@(map block->call blocks))))))

(define (block->call block)
  (list "fs-edit" (json-emit (map cons '(path old new) (cdr block)))))
