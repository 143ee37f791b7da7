"""The branch that the model is told, which is read without git where that is plain."""

import pytest

from nodwyn.scripting.git_state import git_state
from tests.checkpoints.rig import shell


@pytest.mark.parametrize(
    ("steps", "folder", "branch"),
    [
        ("GIT switch -qc fix/é-1.2", "main", "fix/é-1.2"),
        ("GIT switch -qc 'a#b'", "main", "a#b"),
        ("GIT worktree add -qb side ../linked", "linked", "side"),
        ("GIT switch -q --detach", "main", None),
    ],
)
async def test_the_branch_is_the_one_that_git_names(tmp_path, steps, folder, branch):
    (main := tmp_path.resolve() / "main").mkdir()
    shell(main, f"GIT init -q; GIT commit -qm one --allow-empty; {steps}")
    state = await git_state(str(main.with_name(folder)), count_changes=False)
    assert state["branch"] == (branch or (main / ".git/HEAD").read_text()[:7])
