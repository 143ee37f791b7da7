;; The line between the library and the strategies that load after it.

(define sealed? #f)

;; Collected as the library loads: the names that have a ;;> comment, and its calls of its own
;; procedures and of primitives, each as (cell count-of-arguments . place).
(define documented-names '())
(define library-calls '())

;; Each cell that a strategy shares with the library, with the value that the library gave it.
(define open-cells '())

(define (note-documented! name)
  (unless sealed? (set! documented-names (cons name documented-names))))

(define (note-library-call! tree place)
  (let ((cell (and (not sealed?) (pair? tree) (global-cell (car tree)))))
    (when (and cell (not (standard-cell? cell)))
      (let ((count (length (cdr tree))))
        (unless (any (lambda (call) (and (eq? cell (car call)) (= count (cadr call))))
                     library-calls)
          (set! library-calls (cons `(,cell ,count . ,place) library-calls)))))))

;; The library calls this at its end. From then on, to define one of its names again changes the
;; library itself only if the name is documented, or is in the list OPEN if that is given.
;; Every other name gets a new cell with the same value, and the library keeps the old one.
(define (seal-library! . open)
  (let* ((open (if (pair? open) (car open) documented-names))
         (cells (filter-map bound? (env-exports top-level)))
         (shared (append open shipped-names))
         (private (remove (lambda (cell) (memq (car cell) shared)) cells)))
    (pin-macros! (filter macro? (map cdr cells)) (map car private))
    (bind-all! top-level private)
    (set! open-cells (filter-map (lambda (cell) (and (memq (car cell) open) (cons cell (cdr cell))))
                                 cells))
    (set! library-calls (remove (lambda (call) (memq (car call) private)) library-calls))
    (set! documented-names '())
    (set! sealed? #t)))

;; A macro looks its names up as it expands. Have MACROS go on finding the present cells of the
;; PRIVATE names and of the standard ones, whatever a strategy defines.
(define (pin-macros! macros private)
  (let ((pinned (make-environment)))
    (env-parent-set! pinned top-level)
    (%import pinned top-level (append private (map car standard-values)) #f)
    (for-each (lambda (macro)
                (when (eq? (macro-env macro) top-level) (slot-set! Macro macro 1 pinned)))
              macros)))

(define (parameter? value) (and (opcode? value) (pair? (opcode-data value))))

;; The strategies' definitions that the library cannot use, each as (name file line use used-at).
;; USE is a count of arguments that the library passes, or the kind of value that it needs.
(define (clashes)
  (define (clash cell use used-at)
    (let ((place (or (assoc-ref redefinitions (car cell)) (%source (cdr cell)) '("set!" . 1))))
      (list (car cell) (car place) (cdr place) use (place->string used-at))))
  (define (wrong-kind entry)
    (let ((old (cdr entry)) (new (cdar entry)))
      (cond ((eq? old new) #f)
            ((parameter? old) (and (not (parameter? new)) "a parameter"))
            ((or (procedure? old) (macro? old)) #f)
            (else (and (procedure? new) (not (procedure-takes? new 0)) "a setting")))))
  (define (wrong-call call)
    (let ((cell (car call)) (count (cadr call)))
      (and (%bound? cell)
           (not (and (procedure? (cdr cell)) (procedure-takes? (cdr cell) count)))
           (or (standard-assq cell open-cells) (assq (car cell) redefinitions))
           (clash cell count (cddr call)))))
  (srfi-delete-duplicates
   (append (filter-map (lambda (entry)
                         (and (wrong-kind entry) (clash (car entry) (wrong-kind entry) '("" . 0))))
                       open-cells)
           (filter-map wrong-call (reverse library-calls)))
   (lambda (a b) (eq? (car a) (car b)))))

(define (place->string place) (string-append (car place) ":" (number->string (cdr place))))
