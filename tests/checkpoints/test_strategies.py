"""Checkpoints and workspaces from Scheme. The `home` fixture reruns every session afterwards."""

import subprocess
import sys

import pytest

from tests.checkpoints.rig import put, shell, state
from tests.support.harness import assert_reproducible, until

SH = """(define (sh command) (call-tool "shell-exec" `((command . ,command))))
(define (out command) (assoc-ref (sh command) 'text))
(define (kind-of thunk) (guard (failure (#t (concat (error-kind failure)))) (thunk) "no error"))"""


async def answer(agent, body, **options):
    session = await agent.open(f"{SH} (define (agent-turn request) {body})", **options)
    end = await session.run_turn("go")
    assert end.outcome == "done", end.error
    return end.answer


async def test_a_checkpoint_is_restored_backwards_and_forwards(agent, project):
    put(project, {"a": "0\n"})
    seen = await answer(
        agent,
        """(let* ((zero (checkpoint)) (one (begin (sh "echo 1 > a; touch b") (checkpoint))))
             (sh "echo 2 > a")
             (let* ((since (changes one)) (whole (changes))
                    (paths (restore-checkpoint zero)) (none (changes)))
               (restore-checkpoint one)
               (concat since "|" whole "|" (string-join paths " ") "|" none)))""",
    )
    since, whole, paths, none = seen.split("|")
    assert since.endswith("-1\n+2\n") and "-0\n+2\n" in whole and (paths, none) == ("a b", "")
    assert ({*state(project)}, (project / "a").read_text()) == ({"a", "b"}, "1\n")


async def test_three_attempts_test_their_own_edits_through_an_editable_install(
    agent, project, home
):
    test = """import os, unittest, shop
class Test(unittest.TestCase):
    def test_price(self):
        print("sees", shop.PRICE, "in", os.path.dirname(shop.__file__))
        self.assertEqual(shop.PRICE, 2)"""
    put(project, {"src/shop/__init__.py": "PRICE = 0\n", "test_shop.py": test})
    shell(project, "GIT init -q; GIT add .; GIT commit -qm first")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project / ".venv"], check=True)
    (packages,) = project.glob(".venv/lib/*/site-packages")
    (packages / "__editable__.shop.pth").write_text(f"{project}/src\n")  # as pip writes it
    seen = await answer(
        agent,
        """(let* ((spaces (list (new-workspace) (new-workspace) (new-workspace)))
                  (attempt (lambda (space price)
                    (lambda ()
                      (with-workspace space
                        (lambda ()
                          (call-tool "fs-edit" `((path . "src/shop/__init__.py")
                                                 (old . "0") (new . ,price)))
                          (sh ".venv/bin/python -m unittest -q"))))))
                  (results (apply parallel (map attempt spaces '("1" "2" "3")))))
             (for-each (lambda (space result)
                         (when (eqv? 0 (assoc-ref result 'exit)) (keep-workspace space)))
                       spaces results)
             (string-join (map (lambda (result) (assoc-ref result 'text)) results) "|"))""",
    )
    for price, output in enumerate(seen.split("|"), 1):
        assert f"sees {price} in {project}/src/shop" in output
    assert shell(project, "GIT diff --name-only; cat src/shop/__init__.py").split("\n")[:2] == [
        "src/shop/__init__.py",
        "PRICE = 2",
    ]
    await until(lambda: not any(home.cache_dir.glob("workspaces/*")))
    put(project, {"src/shop/__init__.py": "PRICE = 0\n"})
    before = state(project)
    await assert_reproducible(home, next(home.sessions_dir.glob("*.jsonl")))
    assert state(project) == before


async def test_nothing_done_in_a_workspace_reaches_the_project_unless_it_is_kept(agent, project):
    put(project, {"a": "a\n", "node_modules/x": "x\n", ".env": "PASSWORD=a-long-password-1\n"})
    shell(project, "GIT init -q; GIT add a; GIT commit -qm first")
    before = state(project)
    seen = await answer(
        agent,
        """(with-workspace (new-workspace)
             (lambda ()
               (concat (out "echo b > a; git -c user.name=u -c user.email=u@x commit -qam second
                             git log --format=%s; cat node_modules/x .env; rm node_modules/x")
                       (changes))))""",
    )
    assert "second\nfirst\nx\n" in seen and "-a\n+b\n" in seen and "a-long-password" not in seen
    assert state(project) == before


async def test_a_workspace_of_a_workspace_brings_both_changes_and_backtracks(agent, project):
    await answer(
        agent,
        """(let* ((first (new-workspace))
                  (second (with-workspace first (lambda () (sh "touch one") (new-workspace)))))
             (with-workspace first (lambda () (sh "touch too-late")))
             (with-workspace second
               (lambda ()
                 (sh "touch two")
                 (let ((here (checkpoint))) (sh "rm one; touch wrong") (restore-checkpoint here))))
             (keep-workspace second)
             "done")""",
    )
    assert {*state(project)} == {"one", "two"}


@pytest.mark.parametrize(
    ("users", "kind", "expected"),
    [("1\nmine\n", "no error", "agent\nmine\n"), ("mine\n2\n", "conflict", "mine\n2\n")],
)
async def test_keeping_never_overwrites_what_the_user_changed_meanwhile(
    agent, server, project, users, kind, expected
):
    put(project, {"a": "1\n2\n"})
    server.script(lambda request: put(project, {"a": users}) or "the user has saved")
    body = """(let ((space (new-workspace)))
                (with-workspace space (lambda () (sh "sed -i s/1/agent/ a; touch b")))
                (add-message request) (model-turn "control")
                (kind-of (lambda () (keep-workspace space))))"""
    assert await answer(agent, body) == kind
    assert ((project / "a").read_text(), (project / "b").exists()) == (expected, kind == "no error")


async def test_keeping_passes_the_guards_on_writes(agent, project):
    body = """(let ((space (new-workspace)))
                (with-workspace space
                  (lambda () (sh "touch a; mkdir -p sub/.nodwyn; touch sub/.nodwyn/init.scm")))
                (kind-of (lambda () (keep-workspace space))))"""
    assert await answer(agent, body, yes=True, attended=False) == "refused"
    assert (
        await answer(agent, "(kind-of (lambda () (keep-workspace (new-workspace))))", mode="plan")
        == "refused"
    )
    assert state(project) == {}


@pytest.mark.parametrize(
    "mistake", ['(restore-checkpoint "nonsense")', "(keep-workspace 7)", "(with-workspace 7 list)"]
)
async def test_a_wrong_handle_is_a_usage_error(agent, mistake):
    assert await answer(agent, f"(kind-of (lambda () {mistake}))") == "usage"
