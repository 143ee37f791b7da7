import os
import shlex
import subprocess
import sys

import pytest

from tests.support.needs import need


def test_an_unknown_command_suggests_the_nearest(cli):
    done = cli("sesions")
    assert (done.returncode, "did you mean sessions" in done.stderr) == (2, True)


def test_a_task_without_quotes_is_told_so(cli):
    assert "put a task in quotes" in cli("rename", "it").stderr


def test_help_takes_a_command(cli):
    assert cli("help", "run").stdout == cli("run", "--help").stdout


@pytest.mark.parametrize(
    ("script", "status", "said"),
    [
        ("nodwyn eval 1 >&-", 0, ""),
        ("nodwyn eval 1 2>&-", 0, "1\n"),
        ("nodwyn run - <&-", 2, "the task is empty"),
        ("mkdir gone; cd gone; rmdir ../gone; nodwyn sessions", 2, "folder has been removed"),
    ],
)
def test_closed_streams_and_a_removed_folder_are_no_surprise(home, project, script, status, said):
    script = script.replace("nodwyn", f"{shlex.quote(sys.executable)} -m nodwyn")
    done = subprocess.run(script, shell=True, cwd=project, capture_output=True, text=True)
    assert done.returncode == status and said in done.stdout + done.stderr


def test_a_run_whose_progress_nobody_reads_still_succeeds(configure, server, project):
    configure()
    server.script("Done.")
    unread, progress = os.pipe()
    os.close(unread)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    with os.fdopen(progress, "w") as stderr:
        done = subprocess.run(
            [sys.executable, "-m", "nodwyn", "run", "go"],
            cwd=project,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
        )
    assert (done.returncode, done.stdout) == (0, b"Done.\n")


def test_the_version_is_printed(cli):
    assert cli("--version").stdout.startswith("nodwyn 0.")


def test_help_imports_nothing_heavy():
    argv = [sys.executable, "-X", "importtime", "-m", "nodwyn", "--help"]
    done = subprocess.run(argv, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "nodwyn.cli.main" in imported
    assert not imported & {"trio", "httpx", "msgspec", "rich", "keyring"}


@pytest.fixture(scope="module")
def script():
    argv = [sys.executable, "-m", "nodwyn", "completion", "bash"]
    return subprocess.run(argv, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("rer", "rerun"),
        ("--resu", "--resume"),
        ("run --stra", "--strategy"),
        ("keys unb", "unbind"),
        ("keys add --bi", "--bind"),
        ("check mi", "mine.scm"),
    ],
)
def test_bash_completes_commands_options_and_files(script, tmp_path, typed, offered):
    (tmp_path / "mine.scm").touch()
    ask = f"COMP_WORDS=(nodwyn {typed}); COMP_CWORD={len(typed.split())}; _shtab_nodwyn"
    argv = [need("bash"), "-c", f"{script}\n{ask}; echo ${{COMPREPLY[@]}}"]
    done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == f"{offered}\n"
