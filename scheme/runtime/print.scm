;; Output. What is written to the console port goes to the host.

(define console (open-output-string))
(define no-input (open-input-string ""))

(define (use-console!)
  (thread-parameters-set! (list (cons current-output-port console)
                                (cons current-error-port console)
                                (cons current-input-port no-input))))

;; Call (WRITER port), where PORT is a list of at most one port.
(define (output port writer)
  (let ((port (if (pair? port) (car port) (current-output-port))))
    (expect output-port? "an output port" port)
    (if (eq? port console)
        (call-host (list 'display (call-with-output-string writer)))
        (writer port))
    unspecified))

(define (container? value) (or (pair? value) (vector? value)))

;; A table that has #t for each part of VALUE that needs a label: those inside themselves, or
;; with SHARED? all that are reached twice.
(define (find-labels value shared?)
  (let ((states (make-hash-table eq?)))
    (define (close! part)
      (when (eq? 'open (hash-table-ref/default states part #f))
        (hash-table-set! states part 'closed)))
    (let visit ((part value) (spine '()))
      (let ((state (if (container? part) (hash-table-ref/default states part #f) 'atom)))
        (cond (state
               (when (or (eq? state 'open) (and shared? (eq? state 'closed)))
                 (hash-table-set! states part #t))
               (for-each close! spine))
              ((pair? part)
               (hash-table-set! states part 'open)
               (visit (car part) '())
               (visit (cdr part) (cons part spine)))
              (else
               (hash-table-set! states part 'open)
               (standard-vector-for-each (lambda (item) (visit item '())) part)
               (for-each close! (cons part spine))))))
    states))

;; Whether a walk over VALUE ends within STEPS, which proves that it has no cycle.
(define (small? value steps)
  (positive?
   (let walk ((part value) (fuel steps))
     (cond ((<= fuel 0) 0)
           ((pair? part) (walk (cdr part) (walk (car part) (- fuel 1))))
           ((vector? part) (walk (vector->list part) (- fuel 1)))
           (else fuel)))))

(define (print-atom value display? port)
  (define (tagged . words)
    (%write-string (string-append "#<" (string-concatenate words " ") ">") #t port))
  (cond ((and display? (string? value)) (%write-string value #t port))
        ((and display? (char? value)) (standard-write-char value port))
        ((and display? (symbol? value)) (%write-string (symbol->string value) #t port))
        ((or (string? value) (symbol? value) (number? value) (char? value) (boolean? value)
             (null? value) (bytevector? value) (eof-object? value) (eq? value unspecified))
         (standard-write value port))
        ((procedure? value)
         (cond ((name-of value) => (lambda (name) (tagged "procedure" name)))
               (else (tagged "procedure"))))
        ((and (exception? value) (string? (exception-message value)))
         (tagged "error" (exception-message value)))
        ((type-of value) => (lambda (type) (tagged (type-name type))))
        (else (tagged "object"))))

(define (name-of procedure)
  (let ((name (if (opcode? procedure) (opcode-name procedure) (procedure-name procedure))))
    (if (identifier? name) (symbol->string (identifier->symbol name)) (and (string? name) name))))

;; MODE is display, write or shared. Past LIMIT items, if it is a number, the rest is left out.
(define (print value mode limit port)
  (let ((labels (and (not limit) (or (eq? mode 'shared) (not (small? value 20000)))
                     (find-labels value (eq? mode 'shared))))
        (next-label 0))
    (define (put text) (%write-string text #t port))
    (define (label-of part)
      (let ((label (and labels (hash-table-ref/default labels part #f))))
        (and (not (symbol? label)) label)))
    (define (spent?) (and limit (begin (set! limit (- limit 1)) (< limit 0))))
    (define (print-items items)
      (cond ((spent?) (put "..."))
            (else
             (print-part (car items))
             (let ((rest (cdr items)))
               (cond ((null? rest))
                     ((and (pair? rest) (not (label-of rest))) (put " ") (print-items rest))
                     (else (put " . ") (print-part rest)))))))
    (define (print-container part)
      (put (if (pair? part) "(" "#("))
      (let ((items (if (pair? part) part (vector->list part))))
        (unless (null? items) (print-items items)))
      (put ")"))
    (define (print-part part)
      (let ((label (and (container? part) (label-of part))))
        (cond ((not (container? part)) (print-atom part (eq? mode 'display) port))
              ((not label) (print-container part))
              ((number? label) (put (string-append "#" (number->string label) "#")))
              (else (hash-table-set! labels part next-label)
                    (put (string-append "#" (number->string next-label) "="))
                    (set! next-label (+ next-label 1))
                    (print-container part)))))
    (print-part value)))

(define (display value . port) (output port (lambda (out) (print value 'display #f out))))
(define (write value . port) (output port (lambda (out) (print value 'write #f out))))
(define (write-shared value . port) (output port (lambda (out) (print value 'shared #f out))))
(define write-simple write)
(define (write-char char . port) (output port (lambda (out) (standard-write-char char out))))
(define (newline . port) (output port (lambda (out) (standard-write-char #\newline out))))
(define (flush-output-port . port) unspecified)

(define (write-string text . options)
  (expect string? "a string" text)
  (let ((text (if (> (length options) 1) (apply substring text (cdr options)) text)))
    (output options (lambda (out) (%write-string text #t out)))))

;;> The text that write would show for VALUE.
(define (write-to-string value)
  (call-with-output-string (lambda (out) (print value 'write #f out))))

;;> Call THUNK, and return what it displayed in place of showing it.
(define (with-output-to-string thunk)
  (call-with-output-string (lambda (out) (parameterize ((current-output-port out)) (thunk)))))

(define (abbreviate value mode)
  (call-with-output-string (lambda (out) (print value mode 30 out))))

;; Chibi's own cuts a line at 8192 characters.
(define (read-line . port)
  (standard-read-line (if (pair? port) (car port) (current-input-port)) max-length))
