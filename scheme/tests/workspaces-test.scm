(given-files '("a.txt" . "old"))

(test "the thunk's value is returned, and the workspace is left even after an error"
  (check-equal '("old" #f)
               (evaluate (let ((workspace (new-workspace)))
                           (list (with-workspace workspace (lambda () (project-read "a.txt")))
                                 (guard (failure (#t (enter-workspace #f)))
                                   (with-workspace workspace (lambda () (error "x")))))))))

(test "a body in place of the thunk is refused"
  (check-contains (check-error 'usage (evaluate (with-workspace (new-workspace) 1))) "a thunk"))
