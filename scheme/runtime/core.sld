;; The runtime. A name that is exported here replaces the standard one for strategies.
;; Files that define such a name come before the files that use it.

(define-library (runtime core)
  (import (chibi)
          (except (chibi ast) string-contains)
          (only (scheme base) when unless let-values make-parameter parameterize error-object?)
          (only (scheme case-lambda) case-lambda)
          (only (srfi 1) append-reverse! circular-list? filter fold iota)
          (only (srfi 69) make-hash-table hash-table-ref/default hash-table-set!)
          (prefix (scheme base) standard-)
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
   utf8->string bytevector-copy vector-copy vector->list
   ;; host.scm
   parallel json-parse json-emit
   ;; print.scm
   current-output-port current-error-port current-input-port
   display write write-shared write-simple write-string write-char newline flush-output-port
   write-to-string read
   ;; strings.scm
   string-bytes string-null? string-join string-split string-lines string-trim string-take
   string-contains string-prefix? string-suffix? string-replace
   ;; lists.scm
   assoc-ref sort list-sort
   ;; compile.scm
   eval)
  (include "control.scm" "checked.scm" "host.scm" "print.scm" "strings.scm" "lists.scm"
           "compile.scm" "jobs.scm"))
