import pytest

from nodwyn.config.trust import is_trusted, trust

SOURCE = b'(define greeting "hello")\n'


@pytest.fixture
def strategy(project):
    file = project / ".nodwyn/init.scm"
    file.parent.mkdir()
    file.write_bytes(SOURCE)
    return file


def test_trust_covers_one_content_in_one_project(home, strategy, tmp_path):
    trust(home, strategy, SOURCE)
    assert is_trusted(home, strategy, SOURCE)
    assert not is_trusted(home, strategy, SOURCE + b" ")
    (tmp_path / "alias").symlink_to(strategy.parent.parent)
    assert is_trusted(home, tmp_path / "alias/.nodwyn/init.scm", SOURCE)
    (tmp_path / "other").mkdir()
    (tmp_path / "other/.nodwyn").symlink_to(strategy.parent)
    assert not is_trusted(home, tmp_path / "other/.nodwyn/init.scm", SOURCE)


def test_the_command_shows_the_file_and_trusts_it_only_on_yes(home, cli, strategy):
    declined = cli("trust")
    assert (declined.returncode, declined.stdout) == (1, '   1 | (define greeting "hello")\n')
    assert not is_trusted(home, strategy, SOURCE)
    assert cli("trust", stdin="y\n").returncode == 0
    assert is_trusted(home, strategy, SOURCE)
    assert cli("trust", "--revoke").returncode == 0
    assert not is_trusted(home, strategy, SOURCE)


def test_a_strategy_cannot_hide_a_line_from_the_review(cli, strategy):
    strategy.write_bytes(b"; harmless \x1b[2K\r(hidden)\n")
    assert cli("trust", "--yes").stdout == "   1 | ; harmless \\x1b[2K\n   2 | (hidden)\n"


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_a_trusted_file_reads_alike_with_any_line_ending(cli, strategy, ending):
    strategy.write_bytes(b'; a note\n(define text "a\nb")\n'.replace(b"\n", ending))
    assert cli("trust", "--yes").returncode == 0
    assert cli("eval", "text").stdout == '"a\\nb"\n'


def test_the_warning_says_that_a_strategy_can_edit_and_run(cli, strategy):
    strategy.write_text("1")
    done = cli("trust")
    assert "edit and run whatever a model could, spend your keys" in done.stdout + done.stderr
