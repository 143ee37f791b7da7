;; SRFI 69, in Scheme. Chibi's tables are C, so a strategy's own hash or equality procedure would
;; run under a C frame, from which it can neither escape nor report its line.

(define hash-bound 33554393)

(define (within bound number) (if (pair? bound) (modulo number (car bound)) number))

(define (hash-by-identity key . bound)
  ;; Two numbers at different addresses may be eqv?.
  (within bound (if (number? key) (hash key) (table-hash-by-identity key hash-bound))))

(define (hash key . bound) (within bound (or (hash-atom key) (hash-parts key))))

(define (hash-atom key)
  (cond ((or (fixnum? key) (bignum? key)) (modulo key hash-bound))
        ((or (string? key) (symbol? key) (flonum? key) (char? key) (bytevector? key))
         (table-hash key hash-bound))
        (else #f)))

;; A key may be circular, so only its first parts count.
(define (hash-parts key)
  (let ((fuel 64) (total 0))
    (define (mix-each! count part-at)
      (do ((index 0 (+ index 1))) ((or (= index count) (<= fuel 0))) (mix! (part-at index))))
    (define (mix! part)
      (set! fuel (- fuel 1))
      (cond ((<= fuel 0))
            ((pair? part) (mix! (car part)) (mix! (cdr part)))
            ((vector? part) (mix-each! (vector-length part) (lambda (at) (vector-ref part at))))
            ((hash-atom part)
             => (lambda (number) (set! total (modulo (+ (* 8191 total) number) hash-bound))))
            ((record-type-of part)
             => (lambda (type)
                  (mix-each! (type-num-slots type) (lambda (at) (slot-ref type part at)))))))
    (mix! key)
    total))

(define (record-type-of value)
  (let ((type (type-of value)))
    (and type (vector? (type-cpl type)) type)))

(define (string-hash text . bound)
  (expect-string text)
  (within bound (table-hash text hash-bound)))

(define (string-ci-hash text . bound) (apply string-hash (string-foldcase text) bound))

(define-record-type hash-table
  (new-table buckets size same? hasher)
  hash-table?
  (buckets table-buckets table-buckets-set!)
  (size hash-table-size table-size-set!)
  (same? hash-table-equivalence-function)
  (hasher hash-table-hash-function))

(define (make-hash-table . options)
  (let* ((same? (if (pair? options) (car options) standard-equal?))
         (hasher (cond ((> (length options) 1) (cadr options))
                       ((or (eq? same? eq?) (eq? same? eqv?)) hash-by-identity)
                       ((eq? same? string-ci=?) string-ci-hash)
                       (else hash))))
    (expect procedure? "a procedure" same?)
    (expect procedure? "a procedure" hasher)
    (new-table (make-vector 23 '()) 0 same? hasher)))

(define (buckets-of table)
  (expect hash-table? "a hash table" table)
  (table-buckets table))

;; SRFI 69 gives a hash procedure a bound, but most people's take the key alone.
(define (bucket-index table key buckets)
  (let ((hasher (hash-table-hash-function table)) (bound (vector-length buckets)))
    (modulo (if (procedure-takes? hasher 1) (hasher key) (hasher key bound)) bound)))

(define (entry-of table key)
  (let* ((buckets (buckets-of table)) (same? (hash-table-equivalence-function table)))
    (let next ((entries (vector-ref buckets (bucket-index table key buckets))))
      (and (pair? entries) (if (same? key (caar entries)) (car entries) (next (cdr entries)))))))

(define (file-entry! table entry buckets)
  (let ((index (bucket-index table (car entry) buckets)))
    (vector-set! buckets index (cons entry (vector-ref buckets index)))))

;; An address differs from run to run, so entries that are hashed by one are sorted by age.
(define (entries-of table)
  (let ((entries (fold append2 '() (vector->list (buckets-of table)))))
    (if (eq? (hash-table-hash-function table) hash-by-identity)
        (list-sort (lambda (a b) (< (pair-source a) (pair-source b))) entries)
        entries)))

(define entries-made 0)

;; Its number goes where a pair that was read keeps its file and line.
(define (new-entry key value)
  (let ((entry (cons key value)))
    (set! entries-made (+ entries-made 1))
    (pair-source-set! entry entries-made)
    entry))

(define (hash-table-set! table key value)
  (cond ((entry-of table key) => (lambda (entry) (set-cdr! entry value)))
        (else
         (when (> (hash-table-size table) (vector-length (table-buckets table)))
           (let ((larger (make-vector (+ 1 (* 3 (hash-table-size table))) '())))
             (for-each (lambda (entry) (file-entry! table entry larger)) (entries-of table))
             (table-buckets-set! table larger)))
         (file-entry! table (new-entry key value) (table-buckets table))
         (table-size-set! table (+ (hash-table-size table) 1)))))

(define (hash-table-delete! table key)
  (let ((entry (entry-of table key)))
    (when entry
      (let* ((buckets (table-buckets table)) (index (bucket-index table key buckets)))
        (vector-set! buckets index (srfi-delete entry (vector-ref buckets index) eq?))
        (table-size-set! table (- (hash-table-size table) 1))))))

(define (hash-table-ref table key . thunks)
  (let ((entry (entry-of table key)))
    (cond ((not entry) (if (pair? thunks) ((car thunks)) (error "the table has no key" key)))
          ((> (length thunks) 1) ((cadr thunks) (cdr entry)))
          (else (cdr entry)))))

(define (hash-table-ref/default table key default)
  (cond ((entry-of table key) => cdr) (else default)))

(define (hash-table-exists? table key) (pair? (entry-of table key)))

(define (hash-table-update! table key change . thunks)
  (hash-table-set! table key (change (apply hash-table-ref table key thunks))))

(define (hash-table-update!/default table key change default)
  (hash-table-set! table key (change (hash-table-ref/default table key default))))

(define (hash-table-fold table combine start)
  (fold (lambda (entry total) (combine (car entry) (cdr entry) total)) start (entries-of table)))

(define (hash-table-walk table visit)
  (for-each (lambda (entry) (visit (car entry) (cdr entry))) (entries-of table)))

(define (hash-table-keys table) (map car (entries-of table)))
(define (hash-table-values table) (map cdr (entries-of table)))
(define (hash-table->alist table) (srfi-alist-copy (entries-of table)))

(define (add-missing! table alist)
  (for-each (lambda (entry)
              (unless (entry-of table (car entry)) (hash-table-set! table (car entry) (cdr entry))))
            alist)
  table)

(define (alist->hash-table alist . options) (add-missing! (apply make-hash-table options) alist))
(define (hash-table-merge! table other) (add-missing! table (entries-of other)))

(define (hash-table-copy table)
  (alist->hash-table (entries-of table)
                     (hash-table-equivalence-function table)
                     (hash-table-hash-function table)))
