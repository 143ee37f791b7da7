;; The build runs this once, in Chibi's own environment, and saves the heap as an image.
;; The libraries named here are all that a strategy can see; the last one wins. `present?` in
;; environment.scm has the names by which a strategy may ask for them.

(import (only (meta) mutable-environment)
        (only (runtime core) run-job top-level adopt-standard-names!))

(adopt-standard-names!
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
  '(except (runtime core) run-job top-level adopt-standard-names!)))
