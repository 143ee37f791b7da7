"""`last` and the lists go by project, from whichever of its folders they are asked for."""

import json
import subprocess
import sys

import pytest

from nodwyn.log.moves import folder_identity
from tests.support.scripted import call


@pytest.fixture
def run(home, project, configure):
    configure()
    for folder in ("app", "lib", "vendored"):
        (project / folder).mkdir()
    for repository in (project, project / "vendored"):
        subprocess.run(["git", "init", "-q", repository], check=True)

    def run_in(folder, *args):
        command = [sys.executable, "-m", "nodwyn", *args]
        done = subprocess.run(command, cwd=folder, input="", capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run_in


def titles(run, folder):
    return [one["title"] for one in json.loads(run(folder, "sessions", "--json"))]


@pytest.mark.parametrize(("began", "now"), [(".", "app"), ("app", "."), ("app", "lib")])
def test_a_session_is_found_from_another_folder_of_its_project(run, server, project, began, now):
    write = call("fs-write", path="new.txt", content="made\n")
    server.script("Hello.", write, "Done.")
    run(project / began, "run", "first")
    assert titles(run, project / now) == ["first"]
    run(project / now, "run", "-c", "second")
    assert (project / began / "new.txt").exists()
    assert "+made" in run(project / now, "diff")
    assert "second" in run(project / now, "log", "last")
    run(project / now, "undo")
    assert not (project / began / "new.txt").exists()
    assert len(run(project / now, "rerun", "--all").splitlines()) == 1


def test_a_repository_inside_a_project_or_a_folder_above_it_is_another(run, server, project):
    server.always("ok")
    folders = [project / "vendored", project, project.parent]
    for folder in folders:
        run(folder, "run", folder.name)
    assert [titles(run, folder) for folder in folders] == [[folder.name] for folder in folders]


@pytest.mark.parametrize(("began", "now"), [(".", "app"), ("app", "lib")])
def test_a_renamed_project_is_known_from_any_of_its_folders(run, server, project, began, now):
    if not folder_identity(str(project))[1]:
        pytest.skip("this file system does not tell a renamed folder from a new one")
    server.script("Hello.", call("fs-write", path="new.txt", content=""), "Done.")
    run(project / began, "run", "first")
    renamed = project.rename(project.with_name("renamed"))
    run(renamed / now, "run", "-c", "second")
    assert (renamed / began / "new.txt").exists()
    assert titles(run, renamed / now) == ["first"]
