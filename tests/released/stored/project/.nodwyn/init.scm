(define system-prompt (string-append system-prompt " This project is trusted."))
