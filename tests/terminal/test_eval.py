import threading

from nodwyn.log import events as ev
from tests.support.scripted import reply
from tests.support.terminal import ENTER, TAB, UP, ctrl


def test_a_value_is_written_and_needs_no_config_or_session(cli, home):
    done = cli("eval", '(display "hi") (list 1 "two" #\\3)')
    assert (done.returncode, done.stdout, done.stderr) == (0, 'hi\n(1 "two" #\\3)\n', "")
    assert not list(home.sessions_dir.glob("*.jsonl"))


def test_a_file_loads_before_the_expression_and_its_errors_have_a_line(cli, project):
    (project / "a.scm").write_text("(define (f x)\n  (car x))\n")
    assert cli("eval", "-f", "a.scm", "(f '(7))").stdout == "7\n"
    failed = cli("eval", "-f", "a.scm", "(f 7)")
    assert failed.returncode == 1 and "a.scm:2" in failed.stderr
    assert cli("eval", "-f", "missing.scm").returncode == 2


def test_in_a_pipe_forms_span_lines_and_an_error_ends_nothing(cli):
    done = cli("eval", stdin='(define (f)\n  ")")\n\n(oops)\n(f)\n(+ 1')
    assert (done.returncode, done.stdout) == (1, '")"\n')
    assert done.stderr.count("error:") == 2 and "oops" in done.stderr


def test_the_loop_can_be_stepped_in_one_open_turn(cli, server, configure, logged):
    configure()
    server.script("Hello.")
    done = cli("eval", stdin='(add-message "hi")\n(assoc-ref (model-turn) \'content)\n')
    assert done.stdout.endswith('"Hello."\n')
    assert [end.outcome for end in logged(ev.TurnEnd)] == ["done"]


def test_the_repl_continues_lines_completes_describes_and_remembers(terminal, home):
    repl = terminal("eval")
    repl.see("scheme>")
    repl.type("(* 6", ENTER, "7)", ENTER)
    repl.see("\n42\nscheme>")
    repl.type("(describe 'model-tu", TAB)
    repl.see("'model-turn")
    repl.say(")")
    repl.see("(model-turn")
    repl.wait_until(lambda: repl.draft == "scheme>")
    repl.type(ctrl("d"))
    assert repl.exit_status() == 0
    assert (home.data_dir / "eval-history").stat().st_mode & 0o777 == 0o600

    again = terminal("eval")
    again.see("scheme>")
    again.pause(0.2)
    again.type(UP)
    again.see("(describe 'model-turn)")


def test_ctrl_c_stops_an_evaluation_and_not_the_repl(terminal, server, configure):
    configure()
    server.script(reply(hold=threading.Event()))
    repl = terminal("eval")
    repl.see("scheme>")
    repl.say('(define kept 41) (add-message "hi") (model-turn)')
    repl.wait_until(lambda: server.requests)
    repl.type(ctrl("c"))
    repl.see("stopped\nscheme>")
    repl.say('(+ kept 1) (display "spinning\\n") (let spin () (spin))')
    repl.see("\nspinning")
    repl.type(ctrl("c"))
    repl.wait_until(lambda: repl.draft == "scheme>")
    repl.say("(* 111 3)")
    repl.see("333")
    repl.say("(exit)")
    assert repl.exit_status() == 0
