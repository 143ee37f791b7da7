;; The runtime. A name that is exported here replaces the standard one for strategies.
;; Files that define such a name come before the files that use it.

(define-library (runtime core)
  (import (except (chibi) include)
          (except (chibi ast) string-contains)
          (only (scheme base) when unless define-record-type parameterize)
          (prefix (scheme base) standard-)
          (prefix (scheme char) unicode-)
          (prefix (only (chibi) write) standard-)
          (prefix (srfi 1) srfi-)
          (prefix (only (srfi 69) hash hash-by-identity) table-))
  (export
   run-job top-level adopt-standard-names!
   ;; control.scm
   call/cc call-with-current-continuation guard with-exception-handler
   error-kind error-object-message error-object-irritants raise-error
   error-details error-status error-retry-after procedure-takes?
   ;; checked.scm
   memq memv member assq assv assoc list-copy reverse append apply
   string=? string<? string>? string<=? string>=?
   make-vector make-string make-bytevector integer->char
   utf8->string bytevector-copy vector-copy vector->list substring string-copy number->string
   ;; lists.scm
   fold fold-right filter remove filter-map find find-tail any every count list-index
   take-while drop-while delete delete-duplicates append-map vector-map list-tabulate unfold
   assoc-ref as-record sort list-sort
   ;; host.scm
   parallel json-parse json-emit current-second current-jiffy jiffies-per-second
   ;; strings.scm
   string-bytes string-null? string-join string-split string-lines string-trim string-take
   string-index string-contains string-prefix? string-suffix? string-replace
   string-upcase string-downcase string-foldcase
   string-ci=? string-ci<? string-ci>? string-ci<=? string-ci>=?
   ;; regexps.scm
   regexp-search regexp-search-all regexp-split regexp-replace regexp-quote
   ;; syntax.scm
   receive and-let* cut
   ;; tables.scm
   hash hash-by-identity string-hash string-ci-hash make-hash-table hash-table? alist->hash-table
   hash-table-equivalence-function hash-table-hash-function hash-table-size
   hash-table-ref hash-table-ref/default hash-table-exists? hash-table-set! hash-table-delete!
   hash-table-update! hash-table-update!/default hash-table-keys hash-table-values
   hash-table-walk hash-table-fold hash-table->alist hash-table-copy hash-table-merge!
   ;; print.scm
   display write write-shared write-simple write-string write-char newline flush-output-port
   write-to-string with-output-to-string read-line
   ;; imports.scm
   features (rename import-built-in import) (rename expand-by-features cond-expand)
   (rename refuse-library define-library)
   ;; library.scm
   seal-library!
   ;; load.scm
   include
   ;; sandbox.scm
   eval eval-string environment interaction-environment sandbox-environment
   ;; jobs.scm
   error-place note-mistake!
   ;; Chibi's own.
   read call-with-output-string exact->inexact inexact->exact)
  (include "control.scm" "checked.scm" "lists.scm" "host.scm" "strings.scm" "regexps.scm"
           "syntax.scm" "tables.scm" "print.scm" "environment.scm" "imports.scm" "library.scm"
           "order.scm" "compile.scm" "load.scm" "sandbox.scm" "survey.scm" "jobs.scm"))
