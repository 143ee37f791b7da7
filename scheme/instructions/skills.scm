;;; Agent Skills. The prompt lists their names and descriptions. A skill's text comes as a message,
;;; which compactions keep, when the model calls the tool `skill` or the user types `/NAME`.

;;> Where skills are, in the project's folders from the root down to the start, and at home.
(define skill-folders '(".agents/skills" ".claude/skills" ".codex/skills"))

;; Each is (name . file). The project's come before the user's, and so win a clash.
(define skills
  (found-once
   (lambda ()
     (let ((patterns (map (lambda (folder) (concat folder "/*/SKILL.md")) skill-folders)))
       (first-of-each-name
        (filter-map
         with-description
         (append (markdown-files 'project (in-start-folders patterns) heading-chars)
                 (markdown-files 'user (map (cut concat "~/" <>) patterns) heading-chars)))
        (lambda (file) (second (reverse (string-split (file-path file) "/")))))))))

(define (with-description file)
  (match (file-field file "description")
    (#f (skip-file file "it must open with a description: between two --- lines"))
    (text (alist-cons 'description (string-take text 1024) file))))

(define (skill-description skill) (assoc-ref (cdr skill) 'description))

(define (only-for-the-user? skill)
  (let ((value (file-field (cdr skill) "disable-model-invocation")))
    (and value (regexp-search "(?i)^\\W*(true|yes)\\b" value))))

(define skills-for-models (found-once (lambda () (remove only-for-the-user? (skills)))))

;; What the system prompt says of them.
(define (skills-text)
  (match (map (lambda (skill) (concat "\n- " (car skill) ": " (skill-description skill)))
              (skills-for-models))
    (() "")
    (lines (apply concat "\n\nSkills. When one fits the task, first load it with the tool skill:"
                  lines))))

(define (add-skill skill)
  (let* ((file (cdr skill))
         (root (concat (assoc-ref (project-place) 'root) "/"))
         (path (joined-path root (file-path file))))
    (add-message-once (concat nudge-mark "The skill " (car skill) ", whose files are in "
                              (joined-path path ".") ":\n" (file-body file))
                      "skill")))

(define (skill-called call)
  (and (equal? (assoc-ref call 'name) "skill")
       (assoc (assoc-ref (call-args call) 'name) (skills-for-models))))

;; No message can be added while a call waits, so the text follows once the round is over.
(define-agent-tool "skill" "Load a skill." '(("name" "string" "From the list of skills"))
  (lambda (call args)
    (match (skill-called call)
      (#f (refuse (concat "There is no such skill. There are " (map car (skills-for-models)))))
      ((_ . file) (file-body file)      ; if it has gone, this call fails and not the turn
                  "Its text follows, unless you have it already.")))
  `((when . ,(lambda () (pair? (skills-for-models))))))

(define (add-skills-called reply results)
  (when (assoc "skill" offered-agent-tools)
    (for-each (lambda (call result)
                (and-let* (((equal? (assoc-ref result 'status) "ok"))
                           (skill (skill-called call)))
                  (add-skill skill)))
              (reply-calls reply) results)))

(add-hook! 'after-round add-skills-called)

(define (skill-command skill)
  (list (car skill) (skill-description skill)
        (lambda (argument)
          (let ((task (if (string-null? argument) "Use this skill." argument)))
            (add-message task "task")
            (add-skill skill)
            (run-task task)))))
