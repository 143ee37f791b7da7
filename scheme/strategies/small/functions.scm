;;; The functions of a source file. Code is read by its indentation, in any language.

(define source-glob "*.{py,js,mjs,cjs,ts,jsx,tsx,rb,go,rs,c,cc,cpp,h,java,kt,cs,php,lua,pl,pm,sh}")

;; What may stand before a function's name, where the language has a word for it.
(define function-keyword "(?:def|function\\*?|fn|func|fun|sub) (?:\\(.*?\\) )?(?:self\\.)?")

;; The comments above a function, its first line, all that is indented under it, and its closing.
(define definition-pattern
  (concat "(?m)^((?:[ \t]*(?:#|//|/\\*|\\*|@).*\n)*+)(([ \t]*+)(?|"
          "(?:[\\w()]+ )*" function-keyword "(\\w+)"
          "|(?!(?:if|else|for|while|switch|match|catch|do|return)\\b)[\\w<>\\[\\]*&:,. ]*?(\\w+)"
          "(?: ?[=:] (?:async )?(?:function ?)?)?\\(.*\\{ *$"
          ").*(?:\n(?:[ \t]*\n)*\\3(?:[ \t]|\\)|\\{$|where\\b).*)+(?:\n\\3(?:\\}|end\\b).*)?)"))

;; Each has its `name`, its `code`, the index of that code's `start`, the `comments` above it, and
;; its `margin`. Rust keeps its tests at the end of the same file, and a test must never be the thing
;; that is changed.
(define (functions-in text)
  (define source (car (regexp-split "#\\[cfg\\((?:all\\()?test\\b.*\\s*(?:pub )?mod \\w+ \\{" text)))
  (let next ((matches (regexp-search-all definition-pattern source))
             (gaps (regexp-split definition-pattern source))
             (end 0)
             (found '()))
    (match matches
      (() (reverse found))
      (((_ comments code margin name) . rest)
       (let ((start (+ end (string-length (car gaps)) (string-length comments))))
         (next rest (cdr gaps) (+ start (string-length code))
               (if (regexp-search "#\\[(\\w+::)?test\\b" comments)
                   found
                   (cons `((name . ,name) (code . ,code) (start . ,start) (comments . ,comments)
                           (margin . ,margin))
                         found))))))))

;; The text just above and just below FUNCTION that tells it from any other in TEXT, once its code is
;; CODE. Mostly there is no need for any.
(define (telling-context function text code)
  (let* ((start (assoc-ref function 'start))
         (above (string-take text start))
         (below (string-copy text (+ start (string-length (assoc-ref function 'code)))))
         (whole (concat above code below)))
    (let widen ((before "") (after "") (lines 2))
      (if (occurs-once? (concat before code after) whole)
          (list before after)
          (widen (string-join (reverse (take-up-to (reverse (string-split above "\n")) lines)) "\n")
                 (string-join (take-up-to (string-split below "\n") lines) "\n")
                 (* 2 lines))))))

(define (occurs-once? part text)
  (not (string-contains text part (+ 1 (string-contains text part)))))

;; A function's signature, its docstring or "", and its body. Together they are CODE.
(define (function-parts code)
  (match (regexp-search (concat "^([^(\n]*(\\((?:[^()]++|(?2))*\\))?.*(?:\n\\s*\\{(?=\n))?)"
                                "((?:\n\\s*r?(\"\"\"|''')(?s:.*?)\\4.*)?)((?s:.*))")
                        code)
    ((_ signature _ docstring _ body) (list signature docstring body))))

;; In Python, `//` divides.
(define comment-pattern "(?:# |(?<=(?m:^)[ \t]*|[;{},] +)//|// [A-Za-z]+ [A-Za-z]).*")

;; CODE without its strings and comments, whose words name nothing.
(define (bare-code code)
  (regexp-replace (concat "\"\"\"(?s:.*?)\"\"\"|\".*?\"|'.*?'|" comment-pattern) code " "))

(define (test-file? path)
  (regexp-search (concat "(?i)(^|[/_.-])(t|tests?|specs?)([/_.-]|$)|(?-i:[a-z]Tests?\\.)"
                         "|(^|/)(conftest|test\\w*)\\.py$")
                 path))

;; A body begins with the end of the line before it.
(define (body-lines function)
  (cdr (string-split (third (function-parts (assoc-ref function 'code))) "\n")))

;; FUNCTION's code with another BODY. The signature and the docstring stay the user's.
(define (with-body function body)
  (match-let (((signature docstring _) (function-parts (assoc-ref function 'code))))
    (concat signature docstring body)))

(define (with-line function index text)
  (with-body function (string-join (cons "" (replace-line (body-lines function) index text)) "\n")))

(define (replace-line lines index text)
  (let-values (((before rest) (split-at lines index)))
    `(,@before ,(concat (indent-of (car rest)) (string-trim text)) ,@(cdr rest))))

(define (indent-of line) (car (regexp-search "^[ \t]*" line)))

(define (code-line? line) (not (regexp-search "^\\s*(#|//|/\\*|\\*/|\\* |\\*?$)" line)))

(define (statement? line)
  (and (code-line? line) (not (regexp-search "^\\W*(else|try|finally|end)?\\W*$" line))))
