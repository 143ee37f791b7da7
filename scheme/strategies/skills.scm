;;; --strategy skills: Agent Skills, from the project's .agents/skills and .claude/skills. The
;;; prompt lists them, the model reads one when it applies, and `/skill NAME TASK` hands one over.

(define (skill-files)
  (append-map project-files '(".agents/skills/*/SKILL.md" ".claude/skills/*/SKILL.md")))

(define (skill-name file) (second (regexp-search "([^/]+)/SKILL.md$" file)))

;; A field of the front matter, on one line, or #f. Few skills are strict YAML, so this is lenient.
(define (skill-field key text)
  (and-let* ((front (regexp-search "(?s)^\\W?---\\h*\n(.*?)\n---" text))
             (field (regexp-search (concat "(?m)^" key ":[\\h>|+-]*(.*(?:\n[ \t].*)*)")
                                   (second front))))
    (regexp-replace "^[\"']|[\"']$" (string-join (string-split (second field))) "")))

(define (skill-line file)
  (guard (failure (#t (log-note (concat file " is skipped: " (error-text failure))) #f))
    (let* ((text (regexp-replace "\r\n?" (project-read file) "\n"))
           (description (or (skill-field "description" text)
                            (error "it must open with a description: between two --- lines"))))
      (and (not (equal? (skill-field "disable-model-invocation" text) "true"))
           (concat "- " file ": " (string-take description 1024))))))

(define-around (full-system-prompt inner)
  (match (filter-map skill-line (skill-files))
    (() (inner))
    (lines (concat (inner) "\n\nWhen one of these skills fits the task, read its file first:\n"
                   (string-join lines "\n")))))

(define-command "skill" "do a task with a skill: /skill NAME TASK"
  (lambda (argument)
    (match-let (((_ name task) (regexp-search "(?s)(\\S*)\\s*(.*)" argument))
                (files (skill-files)))
      (match (find (lambda (file) (equal? (skill-name file) name)) files)
        (#f (raise-error 'usage (concat "name a skill; this project has " (map skill-name files))))
        (file (add-message (concat "Follow this skill, from " file ":\n" (project-read file)))
              (give-task (if (string-null? task) (concat "Use the skill " name ".") task)))))))
