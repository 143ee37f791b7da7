(test "front matter is read as people write it"
  (check-equal '("Use when: shipping" "Fill in forms" "In quotes" "It's 'so'" #f #f)
               (evaluate
                (map (lambda (text) (file-field `((text . ,text)) "description"))
                     '("---\nname: a\ndescription: Use when: shipping\n---\ndescription: body"
                       "---\ndescription: >-\n  Fill in\n\n  forms\nname: pdf\n---"
                       "--- \ndescription: \"In quotes\"\n---\n"
                       "---\ndescription: It's 'so'\n---\n"
                       "---\ndescription:\nname: a\n---\n"
                       "description: not front matter")))))

(test "a path is joined to the file beside it, and never hides that it leads up"
  (check-equal '("a/c.md" "c.md" "../c.md" "~/c.md" "~/../c.md" "/c.md")
               (evaluate (map joined-path
                              '("a/b.md" "a/b.md" "b.md" "~/.a/b.md" "~/b.md" "a/b.md")
                              '("./c.md" "../c.md" "../c.md" "../c.md" "../c.md" "/c.md")))))
