;; List helpers.

;; Chibi's versions of these take a vector, which is what a JSON array becomes, for an empty list.
;; Each clause has a name and the parameters that come before the list.
(define-syntax define-for-lists-only
  (er-macro-transformer
   (lambda (form rename compare)
     `(begin
        ,@(map (lambda (head)
                 (let ((own (string->symbol (string-append "srfi-" (symbol->string (car head))))))
                   `(define (,@head items . more)
                      (unless (or (pair? items) (null? items)) (expect-list items))
                      (if (null? more)
                          (,own ,@(cdr head) items)
                          (apply ,own ,@(cdr head) items more)))))
               (cdr form))))))

(define-for-lists-only
  (fold combine start) (fold-right combine start) (filter keep?) (remove drop?) (filter-map change)
  (find wanted?) (find-tail wanted?) (any holds?) (every holds?) (count holds?) (list-index holds?)
  (take-while holds?) (drop-while holds?) (delete item) (delete-duplicates))

;; Chibi's versions of these work from the last item to the first.
(define (append-map change items . more) (srfi-concatenate (apply map change items more)))

(define (vector-map change items . more)
  (list->vector (apply map change (map vector->list (cons items more)))))

(define (list-tabulate count item-at) (map item-at (srfi-iota count)))

(define (unfold stop? item-of next seed . tail-of)
  (let grow ((seed seed) (items '()))
    (if (stop? seed)
        (srfi-append-reverse items (if (pair? tail-of) ((car tail-of) seed) '()))
        (let ((item (item-of seed)))
          (grow (next seed) (cons item items))))))

;;> `(assoc-ref alist key [default])` the value for KEY in ALIST; or DEFAULT, which is #f unless
;;> given. A string also finds the symbol of that name, and a symbol the string. With no DEFAULT,
;;> a key that a reply, a call or a result never has is an error of kind `record`.
(define (assoc-ref alist key . default)
  (expect-list alist)
  (let ((entry (cond ((symbol? key)
                      (or (standard-assq key alist)
                          (and (has-string-key? alist) (string-entry (symbol->string key) alist))))
                     ((string? key)
                      (or (string-entry key alist) (standard-assq (string->symbol key) alist)))
                     (else (assoc key alist)))))
    (cond (entry (cdr entry))
          ((pair? default) (car default))
          (else (expect-possible-key alist key) #f))))

;; Tested first, since symbol->string allocates 4 KB.
(define (has-string-key? alist)
  (and (pair? alist)
       (or (and (pair? (car alist)) (string? (caar alist))) (has-string-key? (cdr alist)))))

(define (string-entry text alist)
  (cond ((null? alist) #f)
        ((and (pair? (car alist)) (string? (caar alist)) (string=? text (caar alist))) (car alist))
        (else (string-entry text (cdr alist)))))

;;> `(as-record alist [optional-keys])` a copy of ALIST for which `assoc-ref` refuses any key but
;;> its own and those in the list OPTIONAL-KEYS, as it does for a primitive's record.
(define (as-record alist . optional)
  (expect pair? "an alist with at least one entry" alist)
  (let ((record (cons (car alist) (cdr alist))))
    (pair-source-set! record (list->vector (if (pair? optional) (car optional) '())))
    record))

;; A record keeps a vector of its optional keys where a pair that was read keeps its file and line.
(define (record-alist? value) (and (pair? value) (vector? (pair-source value))))

(define (expect-possible-key alist key)
  (let ((optional (and (record-alist? alist) (pair-source alist))))
    (when (and optional
               (not (memq (if (string? key) (string->symbol key) key) (vector->list optional))))
      (raise-error 'record
                   (string-append "this record has no key " (write-to-string key) "; its keys are")
                   (delete-duplicates (append (map car alist) (vector->list optional)))))))

;; The sort is Scheme, not Chibi's C, so that LESS? may raise an error or escape.
(define (merge-sorted less? left right)
  (let next ((left left) (right right) (merged '()))
    (cond ((null? left) (srfi-append-reverse! merged right))
          ((null? right) (srfi-append-reverse! merged left))
          ((less? (car right) (car left)) (next left (cdr right) (cons (car right) merged)))
          (else (next (cdr left) right (cons (car left) merged))))))

;;> A list of ITEMS in the order of LESS?. Equal items keep their order.
(define (list-sort less? items)
  (expect procedure? "a procedure" less?)
  (expect-list items)
  (let sort-first ((count (length items)) (items items))
    (cond ((= count 0) '())
          ((= count 1) (list (car items)))
          (else (let ((half (quotient count 2)))
                  (merge-sorted less?
                                (sort-first half items)
                                (sort-first (- count half) (list-tail items half))))))))

;;> Like list-sort, but ITEMS comes first and may be a vector.
(define (sort items less?)
  (if (vector? items)
      (list->vector (list-sort less? (vector->list items)))
      (list-sort less? items)))
