;; The build runs this once, in Chibi's own environment, and saves the heap as an image.

(import (only (meta) mutable-environment load-module module-exports)
        (only (runtime core) run-job top-level adopt-standard-names!))

(define (with-exports library)
  (cons library (map (lambda (export) (if (pair? export) (car export) export))
                     (module-exports (load-module library)))))

(adopt-standard-names!
 ;; All that a strategy can see. Where two have a name, the last one wins.
 (mutable-environment
  '(except (scheme base) include include-ci cond-expand features)
  '(scheme complex)
  '(scheme case-lambda)
  '(except (scheme char) char-get-special-case)
  '(scheme cxr)
  '(scheme inexact)
  '(scheme lazy)
  '(srfi 1)
  '(chibi match)
  '(except (runtime core) run-job top-level adopt-standard-names!))
 ;; The libraries by which a strategy may ask for those names.
 `(((scheme eval) eval environment)
   ((scheme read) read)
   ((scheme repl) interaction-environment)
   ((scheme time) current-second current-jiffy jiffies-per-second)
   ((scheme write) display write write-shared write-simple)
   ((srfi 2) and-let*)
   ((srfi 8) receive)
   ,@(map with-exports
          '((scheme base) (scheme case-lambda) (scheme char) (scheme complex) (scheme cxr)
            (scheme inexact) (scheme lazy) (srfi 1) (srfi 69) (chibi match)))))
