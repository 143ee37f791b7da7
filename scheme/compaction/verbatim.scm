;;; What a compaction keeps word for word. The user's words and the plan come before all else.

;; Limit on the share of the high water that a compaction keeps word for word: the rest is clipped,
;; or left to the note.
;;> The share of the high water that messages may take up word for word after a compaction.
(define verbatim-share 1/4)

;; While a compaction runs, a table from the text of each message to its origin.
(define message-origins (make-parameter (make-hash-table)))

(define (origin-of message) (hash-table-ref/default (message-origins) message "strategy"))

;; The records of the current context's messages that are kept in BYTES.
(define (verbatim-records bytes)
  (let ((records (lasting-records)))
    (parameterize ((message-origins (make-hash-table)))
      (for-each (lambda (record)
                  (hash-table-set! (message-origins) (record-text record)
                                   (assoc-ref record 'origin)))
                records)
      (map (lambda (message) (message-record message (origin-of message)))
           (verbatim-messages (map record-text records) bytes)))))

;;> Those of MESSAGES that a compaction keeps in BYTES, in their own order. The latest request,
;;> correction and plan are served first, then the first request, then the user's other words,
;;> then skills, and last attachments and the strategy's messages. What does not fit whole may be
;;> clipped.
(define (verbatim-messages messages bytes)
  (let* ((newest-first (distinct (reverse messages)))
         (favoured (favoured-messages newest-first bytes))
         (kept (make-hash-table))
         (room bytes)
         (spare 0))                     ; for the two ends of a favoured one that is too long
    (define (keep! message text)
      (hash-table-set! kept message text)
      (hash-table-set! (message-origins) text (origin-of message))
      (set! room (- room (string-bytes text))))
    (for-each (lambda (message)
                (if (<= (string-bytes message) (- room spare))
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

(define (favoured-messages newest-first bytes)
  (define (all-from . origins)
    (filter (lambda (message) (member (origin-of message) origins)) newest-first))
  (let ((users (all-from "user" "task" "steering"))
        (requests (all-from "user" "task" "strategy")))
    (distinct (append (take-up-to users 1)
                      (take-up-to (all-from "user" "task") 1)
                      (take-up-to (all-from "plan") 1)
                      ;; A long first message is more likely a paste than the task.
                      (filter (lambda (message) (<= (string-bytes message) (/ bytes 2)))
                              (take-up-to (reverse requests) 1))
                      users
                      (all-from "skill")))))

;; Like delete-duplicates, which takes quadratic time.
(define (distinct strings)
  (let ((seen (make-hash-table)))
    (reverse (fold (lambda (string found)
                     (cond ((hash-table-exists? seen string) found)
                           (else (hash-table-set! seen string #t)
                                 (cons string found))))
                   '()
                   strings))))
