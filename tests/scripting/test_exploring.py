KEY = "ghp_" + "Zy9x" * 9


def test_apropos_finds_names_and_then_mentions(cli, configure):
    configure()
    found = cli("eval", '(define my-Narrow 1) (apropos "narrow") (apropos \'zzz)').stdout.split(
        "\n"
    )
    assert "my-Narrow" in found
    assert any(line.startswith("(narrow-context system") for line in found)
    assert found[-3].startswith("See also: ") and "widen" in found[-3].split()
    assert found[-2] == "Nothing mentions zzz."
    assert "takes a word" in cli("eval", "(apropos 1)").stderr


def test_a_trace_shows_each_primitive_cut_short_and_redacted(cli, configure, project):
    configure()
    (project / "a").write_text(f"{'x' * 190} {KEY}")
    source = """(trace-primitives)
        (parallel (lambda () (project-files "a")))
        (project-read "a")
        (guard (e (#t #f)) (documentation 'nothing-at-all))
        (trace-primitives #f)
        (project-read "b")"""
    assert cli("eval", source).stdout.split("\n") == [
        ';; [1.0] (project-files "a")',
        ';; [1.0]   => ("a")',
        ';; (project-read "a")',
        f';;   => "{"x" * 190} [redacte...',
        ";; (documentation nothing-at-all)",
        ";;   documentation raised usage",
        ";; (trace-primitives #f)",
        "#f",
        "",
    ]


def test_the_repl_loads_a_file_and_names_it_in_an_error(cli, configure, project):
    configure()
    (project / "mine.scm").write_text("(define (twice x) (* 2 x))\n(define (bad)\n  (car 1))")
    done = cli("eval", stdin='(load "gone.scm")\n(load "mine.scm")\n(twice 21)\n(bad)\n')
    assert done.stdout == "42\n"
    assert "gone.scm" in done.stderr
    assert "mine.scm:3" in done.stderr
