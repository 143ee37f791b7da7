;;; What a compaction keeps word for word. The user's words and the plan come before all else.

;;> The share of the high water that messages may take up word for word after a compaction.
(define verbatim-share 1/4)

;;> Those of MESSAGES that a compaction keeps in BYTES, in their own order. The latest request,
;;> correction and plan are served first, then the first request, then the user's other words,
;;> and last attachments and the strategy's messages. What does not fit whole may be clipped.
(define (verbatim-messages messages bytes)
  (let* ((newest-first (distinct (reverse (remove nudge? messages))))
         (favoured (favoured-messages newest-first))
         (kept (make-hash-table))
         (room bytes)
         (spare 0))                     ; for the two ends of a favoured one that is too long
    (define (keep! message text)
      (hash-table-set! kept message text)
      (set! room (- room (string-bytes text))))
    (for-each (lambda (message)
                (if (and (<= (string-bytes message) (- room spare)) (not (clipped? message)))
                    (keep! message message)
                    (set! spare (quotient bytes 4))))
              favoured)
    (for-each (lambda (message)
                (cond ((hash-table-exists? kept message))
                      ((<= (string-bytes message) room) (keep! message message))
                      ((>= room shortest-clip)
                       (keep! message (string-clip message (- room clip-mark-bytes))))))
              (append favoured newest-first))
    (filter-map (lambda (message) (hash-table-ref/default kept message #f))
                (reverse newest-first))))

(define shortest-clip 400)
(define clip-mark-bytes 50)

;; A message is known by how it opens, since an earlier compaction may have clipped it.
(define (opening message) (string-take message 32))

;; The openings of the tasks, newest first. `session-requests` lacks those that commands gave.
(define tasks '())
(add-hook! 'before-turn (lambda (request) (set! tasks (cons (opening request) tasks))))

(define (favoured-messages newest-first)
  (let* ((openings (alist->hash-table (map list (append tasks (map opening (session-requests))))))
         (users (filter (lambda (message) (hash-table-exists? openings (opening message)))
                        newest-first))
         (task (and (pair? tasks) (find-opening (car tasks) users))))
    (distinct (filter string? (cons* (optional-arg users 0 #f)
                                     task
                                     (find plan-message? newest-first)
                                     (find (lambda (message) (not (attachment? message)))
                                           (reverse newest-first))
                                     users)))))

(define (find-opening start messages)
  (find (lambda (message) (equal? (opening message) start)) messages))

;; Like delete-duplicates, which takes quadratic time.
(define (distinct strings)
  (let ((seen (make-hash-table)))
    (reverse (fold (lambda (string found)
                     (cond ((hash-table-exists? seen string) found)
                           (else (hash-table-set! seen string #t)
                                 (cons string found))))
                   '()
                   strings))))
