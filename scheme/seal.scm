;;; The end of the library. To define or `set!` a name that is documented above changes the library
;;; too. Its other names are private: a definition of yours applies only from your file on.

(seal-library!)
