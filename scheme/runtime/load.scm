;; Reading and loading a file.

;; Skip blanks and line comments. Returns whether the last thing skipped was a ;;> comment.
(define (skip-to-form! port)
  (let next ((documented? #f))
    (let ((char (peek-char port)))
      (cond ((eqv? char #\;) (next (string-prefix? ";;>" (read-line port))))
            ((and (char? char) (char-whitespace? char)) (read-char port) (next #f))
            (else documented?)))))

;; The forms in TEXT, each as (form . place).
(define (read-forms name text)
  (let ((port (%open-source text name)) (start 1))
    (%note-trace! (trace-at (cons name 1)))
    (call-with-guard
     (lambda ()
       (let next ((forms '()))
         (let* ((documented? (skip-to-form! port))
                (form (begin (set! start (port-line port)) (read port))))
           (when documented? (note-documented! (subject form)))
           (if (eof-object? form)
               (reverse forms)
               (next (cons (cons form (or (%source form) (cons name start))) forms))))))
     (lambda (error raise-again)
       ;; What never ends is reported where it starts. For a list, Chibi knows that line.
       (raise-syntax-error error
                           (cons name (if (eq? 'read-incomplete (exception-kind error))
                                          (or (find fixnum? (error-object-irritants error)) start)
                                          (port-line port))))))))

(define (include? form)
  (and (list? form) (> (length form) 1) (eq? 'include (car form)) (every string? (cdr form))))

;; As read-forms, but with the forms of each included file in place of the include.
(define (read-with-includes name text)
  (unless (member name loaded-files) (set! loaded-files (cons name loaded-files)))
  (append-map (lambda (entry)
                (if (include? (car entry))
                    (append-map (lambda (path) (read-included path (cdr entry))) (cdar entry))
                    (list entry)))
              (read-forms name text)))

(define (read-included path place)
  (%note-trace! (trace-at place))
  (apply read-with-includes (call-host (list 'include (car place) path))))

;;> `(include "file.scm" ...)` stands for the forms of each file, whose path starts from the folder
;;> of this one. It goes at the top level of a strategy's file. Included files are logged, reloaded,
;;> protected and trusted together with that file, and a project's must lie in the project.
;;> A bare name is a shipped strategy's: `(include "review")` in init.scm turns that on for good.
;;> A file loads only once, however often it is included or given to `--strategy`.
(define-syntax include
  (er-macro-transformer
   (lambda (form rename compare)
     (error "write (include \"file.scm\") at the top level of a strategy's file"))))

(define (load-source name text)
  (let ((forms (read-with-includes name text)))
    (for-each (lambda (entry) (claim-name! (car entry) (cdr entry))) forms)
    (fold (lambda (entry previous)
            (%note-trace! (trace-at (cdr entry)))
            ((compile-at (car entry) (cdr entry) top-level note-library-call!)))
          unspecified
          forms)))
