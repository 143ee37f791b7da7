;; List helpers.

;;> The value for KEY in ALIST; or DEFAULT, which is #f unless given.
(define (assoc-ref alist key . default)
  (expect-list alist)
  (let ((entry (if (symbol? key) (standard-assq key alist) (standard-assoc key alist))))
    (cond (entry (cdr entry))
          ((pair? default) (car default))
          (else #f))))

;; The sort is Scheme, not Chibi's C, so that LESS? may raise an error or escape.
(define (merge-sorted less? left right)
  (let next ((left left) (right right) (merged '()))
    (cond ((null? left) (append-reverse! merged right))
          ((null? right) (append-reverse! merged left))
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
