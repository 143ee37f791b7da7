;;; AGENTS.md: the user's own and the project's from its root down are in the system prompt. One in
;;; a deeper folder comes as a message, when the model first uses a file there.

;;> The names of a folder's instructions. The first that exists is read.
(define instruction-names '("AGENTS.md" "CLAUDE.md" ".claude/CLAUDE.md"))

;;> The user's own instructions, beside `config.toml` or at home. The first that exists is read.
(define user-instruction-paths
  '("AGENTS.md" "~/.agents/AGENTS.md" "~/.codex/AGENTS.md" "~/.claude/CLAUDE.md"))

;; Limit on the files that one file of instructions imports, at all depths: the rest are left out.
(define import-limit 50)

(define (folder-instructions folder)
  (first-with-imports 'project (map (lambda (name) (concat folder name)) instruction-names)))

(define (first-with-imports owner paths)
  (let next ((waiting (take-up-to (remove (lambda (file) (string-null? (file-text file)))
                                          (markdown-files owner paths))
                                  1))
             (files '()))
    (cond ((or (null? waiting) (> (length files) import-limit)) (reverse files))
          ((member (file-path (car waiting)) (map file-path files)) (next (cdr waiting) files))
          (else (next (append (imported-files (car waiting)) (cdr waiting))
                      (cons (car waiting) files))))))

;; @PATH outside code. Most other words after an @ name no file, and so import nothing. One that
;; begins with a slash must be Markdown, since @/name is a module's alias in many projects.
(define import-pattern
  "(?s)(?:```.*?```|`[^`\n]*`)(*SKIP)(*FAIL)|(?<![^\\s(])@((?!/)[~\\w./-]*\\w|/[\\w./-]*\\.md)")

(define (imported-files file)
  (match (map second (regexp-search-all import-pattern (file-text file)))
    (() '())
    (paths (markdown-files (assoc-ref file 'owner)
                           (map (lambda (path) (joined-path (file-path file) path))
                                (take-up-to paths import-limit))))))

(define start-instructions
  (found-once (lambda ()
                (append (first-with-imports 'user user-instruction-paths)
                        (if (assoc-ref (project-place) 'folder)
                            (append-map folder-instructions (start-folders))
                            (recorded-instructions))))))

;; A session of the first release, when it is rerun, has no folder and only this text.
(define (recorded-instructions)
  (match (assoc-ref (project-place) 'instructions)
    (#f '())
    (text `(((owner . project) (path . "AGENTS.md") (text . ,text))))))

(define (instructions-text files)
  (string-join (map (lambda (file)
                      (concat "\n\nThe " (assoc-ref file 'owner) "'s " (file-path file) ":\n"
                              (file-text file)))
                    files)
               ""))

;; What has been found in this turn to lead to no instructions: folders, and for the last few calls
;; their arguments up to the last slash. A call that begins in the same way need not be parsed.
(define plain-folders '())
(define plain-beginnings '())
(add-hook! 'before-turn (lambda (request) (set! plain-folders '()) (set! plain-beginnings '())))

(define (may-lead-somewhere? args)
  (and (string-contains args "/")
       (not (any (lambda (beginning)
                   (and (string-prefix? beginning args)
                        (not (string-contains (string-replace args beginning "") "/"))))
                 plain-beginnings))))

(define (remember-beginning! args)
  (when (< (string-bytes args) 1000)
    (let ((beginning (without-suffix args (last (string-split args "/")))))
      (set! plain-beginnings (take-up-to (cons beginning plain-beginnings) 8)))))

;;> Give the model the instructions of each folder on the way to the files that REPLY's calls name,
;;> unless it has them already. It is on the hook `after-round`.
(define (add-folder-instructions reply results)
  (for-each (lambda (call)
              (let ((args (assoc-ref call 'args)))
                (when (and (may-lead-somewhere? args)
                           (zero? (count add-instructions-of (call-folders call))))
                  (remember-beginning! args))))
            (reply-calls reply)))

;; Returns whether FOLDER has any of its own.
(define (add-instructions-of folder)
  (and (not (member folder plain-folders))
       (not (member folder (start-folders)))
       (match (folder-instructions folder)
         (() (set! plain-folders (cons folder plain-folders)) #f)
         (files (add-message-once (concat nudge-mark "For the files under " folder ":"
                                          (instructions-text files))
                                  "instructions")
                #t))))

(add-hook! 'after-round add-folder-instructions)

;; What a dependency says to agents is not the project's word.
(define (call-folders call)
  (let ((path (string-arg call 'path)))
    (if (and path (< (string-bytes path) 1000)
             (not (any (lambda (part) (string-contains path part))
                       '("*" "node_modules/" "site-packages/" "vendor/"))))
        (folders-above path)
        '())))
