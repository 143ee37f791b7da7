;; Standard procedures whose Chibi versions hang on a circular list, stop at a NUL, or trust
;; their arguments.

(define (expect-list value)
  (unless (list? value)
    (if (srfi-circular-list? value)
        (raise-error 'type "expected a list, got a circular one")
        (expect list? "a list" value))))

(define (memq item items) (expect-list items) (standard-memq item items))
(define (memv item items) (expect-list items) (standard-memv item items))
(define (assq key alist) (expect-list alist) (standard-assq key alist))
(define (assv key alist) (expect-list alist) (standard-assv key alist))
(define (reverse items) (expect-list items) (standard-reverse items))

(define (member item items . same?)
  (expect-list items)
  (standard-member item items (if (pair? same?) (car same?) standard-equal?)))

(define (assoc key alist . same?)
  (expect-list alist)
  (standard-assoc key alist (if (pair? same?) (car same?) standard-equal?)))

(define (list-copy items)
  (when (srfi-circular-list? items) (expect-list items))
  (standard-list-copy items))

(define (append . lists)
  (let join ((lists lists))
    (cond ((null? lists) '())
          ((null? (cdr lists)) (car lists))
          (else (expect-list (car lists))
                (append2 (car lists) (join (cdr lists)))))))

;; Limit on the arguments given to `apply`: error.
(define max-arguments 100000)

;; Chibi's apply would overrun the stack with a long list. Recursing first makes the stack grow.
(define (reserve-stack! words)
  (if (> words 0) (+ 1 (reserve-stack! (- words 4))) 0))

(define (apply procedure first . rest)
  (let ((arguments (let spread ((first first) (rest rest))
                     (cond ((pair? rest) (cons first (spread (car rest) (cdr rest))))
                           (else (expect-list first) first)))))
    (let ((count (length* arguments)))
      (cond ((< count 256) (apply1 procedure arguments))
            ((> count (if (opcode? procedure) 1000 max-arguments))
             (raise-error 'range "too many arguments; use fold or string-join. Their count:" count))
            (else (reserve-stack! (+ count 256))
                  (apply1 procedure arguments))))))

(define (strings-ordered? holds? first second rest)
  (and (holds? (%string-compare first second) 0)
       (or (null? rest) (strings-ordered? holds? second (car rest) (cdr rest)))))

(define (string=? a b . rest) (strings-ordered? = a b rest))
(define (string<? a b . rest) (strings-ordered? < a b rest))
(define (string>? a b . rest) (strings-ordered? > a b rest))
(define (string<=? a b . rest) (strings-ordered? <= a b rest))
(define (string>=? a b . rest) (strings-ordered? >= a b rest))

(define (count? value) (and (fixnum? value) (>= value 0)))

;; Limit on the length given to `make-vector`, `make-string` or `make-bytevector`: error.
(define max-length 16000000)

(define (expect-length length)
  (expect count? "a length" length)
  (when (> length max-length) (raise-error 'range "this length is too large:" length)))

(define (make-vector length . fill)
  (expect-length length)
  (standard-make-vector length (if (pair? fill) (car fill) unspecified)))

(define (make-string length . fill)
  (expect-length length)
  (standard-make-string length (if (pair? fill) (car fill) #\space)))

(define (make-bytevector length . fill)
  (expect-length length)
  (standard-make-bytevector length (if (pair? fill) (car fill) 0)))

(define (integer->char code)
  (unless (and (count? code) (<= code #x10FFFF) (not (<= #xD800 code #xDFFF)))
    (raise-error 'range "no character has the code" code))
  (standard-integer->char code))

;; Call (PROCEDURE sequence start end) with RANGE, an optional start and end, checked and filled in.
(define (with-range procedure sequence length range)
  (let ((start (if (pair? range) (car range) 0))
        (end (if (and (pair? range) (pair? (cdr range))) (cadr range) length)))
    (unless (and (count? start) (count? end) (<= start end length))
      (raise-error 'range "this start and end do not fit the length:" start end length))
    (procedure sequence start end)))

(define (utf8->string bytes . range)
  (with-range standard-utf8->string bytes (bytevector-length bytes) range))

(define (bytevector-copy bytes . range)
  (with-range standard-bytevector-copy bytes (bytevector-length bytes) range))

(define (vector-copy items . range)
  (with-range standard-vector-copy items (vector-length items) range))

(define (vector->list items . range)
  (with-range standard-vector->list items (vector-length items) range))

(define (substring text start . end)
  (expect string? "a string" text)
  (with-range standard-substring text (string-length text) (cons start end)))

(define (string-copy text . range)
  (apply substring text (if (pair? range) range '(0))))

(define (number->string number . radix)
  (when (and (pair? radix) (not (and (fixnum? (car radix)) (<= 2 (car radix) 36))))
    (raise-error 'range "a radix is from 2 to 36, not" (car radix)))
  (apply standard-number->string number radix))
