;; The runtime. A name that is exported here replaces the standard one for strategies.
;; Files that define such a name come before the files that use it.

(define-library (runtime core)
  (import (chibi)
          (except (chibi ast) string-contains)
          (only (scheme base) when unless make-parameter)
          (only (srfi 1) append-reverse! circular-list? filter fold)
          (only (srfi 69) make-hash-table hash-table-ref/default hash-table-set!)
          (prefix (scheme base) standard-)
          (prefix (scheme char) unicode-)
          (prefix (only (chibi) read write) standard-))
  (export
   run-job top-level adopt-standard-names!
   ;; control.scm
   call/cc call-with-current-continuation guard with-exception-handler
   error-kind error-object-message error-object-irritants raise-error
   ;; checked.scm
   memq memv member assq assv assoc list-copy reverse append apply
   string=? string<? string>? string<=? string>=?
   make-vector make-string make-bytevector integer->char
   utf8->string bytevector-copy vector-copy vector->list substring string-copy number->string
   ;; host.scm
   parallel json-parse json-emit
   ;; print.scm
   current-output-port current-error-port current-input-port
   display write write-shared write-simple write-string write-char newline flush-output-port
   write-to-string read read-line
   ;; strings.scm
   string-bytes string-null? string-join string-split string-lines string-trim string-take
   string-contains string-prefix? string-suffix? string-replace
   string-upcase string-downcase string-foldcase
   string-ci=? string-ci<? string-ci>? string-ci<=? string-ci>=?
   ;; lists.scm
   assoc-ref sort list-sort
   ;; compile.scm
   eval (rename refuse-import import)
   ;; The older names of exact and inexact.
   exact->inexact inexact->exact)
  (include "control.scm" "checked.scm" "host.scm" "print.scm" "strings.scm" "lists.scm"
           "compile.scm" "survey.scm" "jobs.scm"))
