;;; Skills in a few lines: the prompt lists a folder's guides by their first line, and the model
;;; reads one when it applies. nodwyn itself loads SKILL.md files; this is for notes of your own.

(define (guide-files) (project-files "docs/guides/*.md"))

(define (guide-line file)
  (concat "\n- " file ": " (second (regexp-search "^\\W*(.*)" (project-read file)))))

(define-around (full-system-prompt inner)
  (match (map guide-line (guide-files))
    (() (inner))
    (lines (apply concat (inner) "\n\nWhen a guide fits the task, read it first:" lines))))

(define-command "guide" "do a task by a guide: /guide NAME TASK"
  (lambda (argument)
    (match (regexp-search "(?s)^([\\w-]+)\\s+(.+)" argument)
      ((_ name task)
       (let ((text (project-read (concat "docs/guides/" name ".md"))))
         (unless text (raise-error 'usage (concat "there is no such guide among " (guide-files))))
         (give-task (concat task "\n\nFollow this guide:\n" text))))
      (#f (raise-error 'usage "name a guide, and then the task")))))
