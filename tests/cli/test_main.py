import subprocess
import sys

import pytest

from tests.support.needs import need


def test_an_unknown_command_suggests_the_nearest(cli):
    done = cli("sesions")
    assert (done.returncode, "did you mean sessions" in done.stderr) == (2, True)


def test_the_version_is_printed(cli):
    assert cli("--version").stdout.startswith("nodwyn 0.")


def test_help_imports_nothing_heavy():
    argv = [sys.executable, "-X", "importtime", "-m", "nodwyn", "--help"]
    done = subprocess.run(argv, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "nodwyn.cli.main" in imported
    assert not imported & {"trio", "httpx", "msgspec", "rich", "keyring"}


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("rer", "rerun"), ("run --stra", "--strategy"), ("keys unb", "unbind")],
)
def test_bash_completes_commands_and_their_options(cli, typed, offered):
    script = cli("completion", "bash").stdout
    ask = f"COMP_WORDS=(nodwyn {typed}); COMP_CWORD={len(typed.split())}; _nodwyn"
    argv = [need("bash"), "-c", f"{script}\n{ask}; echo ${{COMPREPLY[@]}}"]
    assert subprocess.run(argv, capture_output=True, text=True).stdout == f"{offered}\n"
