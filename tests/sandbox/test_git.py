import pytest
import trio

from tests.sandbox.conftest import on_host
from tests.tools.conftest import until

REFUSING_HOOK = "#!/bin/sh\necho REFUSED >&2; exit 1\n"


@pytest.fixture
def repository(project):
    on_host(project, "git init -q; echo a > a; git add a; git commit -qm one")
    return project


async def wait_in_background(tools, then):
    await tools.sh(f"touch up; until [ -e go ]; do sleep 0.02; done; {then}", background=True)
    await until((tools.root / "up").exists)


async def test_tracking_remotes_and_renames_are_recorded(repository, tools):
    outcome = await tools.sh(
        "git init -q --bare /tmp/o.git && git remote add origin /tmp/o.git && git switch -qc fix"
        " && git push -qu origin fix && git branch -m better && git remote rename origin up"
        " && git config user.name Other && git status -sb"
    )
    assert outcome.text == "## better...up/fix\n[exit 0]"
    keys = "branch.better.remote branch.better.merge remote.up.url user.name"
    assert on_host(repository, f"for k in {keys}; do git config $k; done").split() == [
        *("up", "refs/heads/fix", "/tmp/o.git", "Other")
    ]
    assert 'fix"' not in (repository / ".git/config").read_text()
    assert not (repository / ".git/nodwyn").exists()


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("core.fsmonitor", "./x"),
        ("alias.s", "!./x"),
        ("include.path", "../x"),
        ("remote.o.url", "ext::./x"),
        ("remote.o.url", "ssh://-oProxyCommand=x/"),
        ("remote.o.uploadpack", "./x"),
        ("submodule.s.update", "!./x"),
        ("extensions.worktreeconfig", "true"),
    ],
)
async def test_a_setting_that_could_run_a_program_is_not_kept(repository, tools, key, value):
    outcome = await tools.sh(f"git config user.name Other; git config {key} '{value}'")
    assert (outcome.status, outcome.exit) == ("error", 0)
    assert f"did not keep the change to {key}" in outcome.refused[0]
    settings = on_host(repository, "git config --local -l")
    assert key not in settings
    assert "user.name=Other" in settings


async def test_a_password_in_a_remote_is_hidden_survives_and_goes_to_no_other_host(
    repository, tools
):
    url = "https://me:Rem0tePassword@git.test/x"
    on_host(repository, f"git remote add origin {url}")
    shown = await tools.sh("git remote rename origin up; git remote get-url up | rev")
    assert shown.text == "https://me:withheld-by-nodwyn@git.test/x"[::-1] + "\n[exit 0]"
    await tools.sh("git remote add evil $(git remote get-url up | sed s/git.test/evil.test/)")
    assert on_host(repository, "git config --get-regexp url") == f"remote.up.url {url}"
    assert "would lose a password" in (await tools.sh("git remote remove up")).refused[0]


async def test_what_the_user_sets_meanwhile_stays_and_is_guarded_again(repository, tools):
    await wait_in_background(tools, "git config pull.ff only; git config core.pager ./x")
    on_host(repository, "git config commit.gpgsign false; git sparse-checkout set --no-cone '*'")
    await trio.sleep(1.2)
    tools.put("go", "")
    await until(lambda: not tools.box.has_background)
    settings = on_host(repository, "git config -l")
    assert all(key in settings for key in ("gpgsign", "pull.ff", "core.sparsecheckout=true"))
    assert "pager" not in settings


async def test_a_repository_that_the_user_makes_beside_a_server_is_theirs(tools):
    await wait_in_background(tools, "echo x > .git/hooks/pre-push; touch tried; sleep 600")
    on_host(tools.root, "git init -q; git config core.pager less; touch .git/hooks/pre-commit go")
    await until((tools.root / "tried").exists)
    await tools.box.aclose()
    assert on_host(tools.root, "git config core.pager; ls .git/hooks | grep -v sample").split() == [
        *("less", "pre-commit")
    ]


@pytest.mark.parametrize(
    "setup",
    [
        "git config --global core.hooksPath '~/hooks'",
        "git config core.hooksPath ~/hooks",
        "ln -s ~/hooks/pre-commit .git/hooks/",
        "rm -r .git/hooks; ln -s ~/hooks .git/hooks",
        "mkdir -p $XDG_CONFIG_HOME/git; git config -f $XDG_CONFIG_HOME/git/config core.hooksPath ~/hooks",  # noqa: E501
    ],
)
async def test_the_users_hooks_run(repository, user_home, tools, monkeypatch, setup):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(user_home / "settings"))
    (user_home / "hooks").mkdir()
    (user_home / "hooks/pre-commit").write_text(REFUSING_HOOK)
    on_host(repository, f"chmod +x ~/hooks/*; {setup}")
    assert (await tools.sh("git commit --allow-empty -m x")).text == "REFUSED\n[exit 1]"


async def test_a_submodule_can_be_added_and_updated_but_gets_no_hook(repository, tools):
    git = "git -c protocol.file.allow=always"
    await tools.sh(f"git clone -q . /tmp/s; {git} submodule add /tmp/s s; git commit -qm s")
    assert (
        await tools.sh(f"rm -r s/a; {git} submodule -q update -f; cat s/a")
    ).text == "a\n[exit 0]"
    outcome = await tools.sh("git -C s config core.pager x; touch .git/modules/s/hooks/x")
    assert len(outcome.refused) == 2
    assert "pager" not in on_host(repository, "git -C s config -l")


async def test_a_worktree_can_be_added_and_removed(repository, tools):
    for command in ["worktree add -q w -b w --track main", "-C w status -s", "worktree remove w"]:
        assert (await tools.sh(f"git {command}")).text == "[exit 0]"
    assert on_host(repository, "git worktree list | wc -l; git config branch.w.merge").split() == [
        *("1", "refs/heads/main")
    ]
    beside = await tools.sh("git worktree add ../w2")
    assert beside.exit
    assert "--add-dir" in beside.refused[0]


async def test_a_worktree_of_a_commands_cannot_lead_git_elsewhere(repository, tools):
    await tools.sh("git worktree add -q w")
    outcome = await tools.sh("echo $PWD/evil > .git/worktrees/w/commondir")
    assert "commondir: set aside" in outcome.refused[0]


async def test_pruning_leaves_the_users_other_worktrees_alone(repository, tools):
    on_host(repository, "git worktree add -q ../other; cd ../other; touch n; git add n")
    assert (await tools.sh("git worktree prune -v; ls -A ../other")).text == ".git\n[exit 0]"
    await tools.sh("rm -rf .git/worktrees")
    assert on_host(repository, "git -C ../other status -s") == "A  n"


async def test_from_a_subfolder_a_checkout_is_whole(repository, open_tools):
    on_host(repository, "git switch -qc other; echo b > a; git commit -qam b; git switch -q main")
    (repository / "app").mkdir()
    outcome = await open_tools(root=repository / "app").sh("git switch -q other; pwd")
    assert outcome.text == f"{repository}/app\n[exit 0]"
    assert (repository / "a").read_text() == "b\n"


async def test_a_switch_that_could_not_change_a_strategy_says_so(repository, tools):
    tools.put(".nodwyn/init.scm", "1")
    on_host(repository, "git add .; git commit -qm 1; git switch -qc other")
    on_host(repository, "echo 2 > .nodwyn/init.scm; git commit -qam 2")
    assert "only partly done" in (await tools.sh("git switch main")).refused[0]


async def test_objects_that_are_kept_out_of_view_are_named(repository, tools, tmp_path):
    on_host(repository, "mv .git/objects ..; ln -s ../../objects .git/objects")
    assert f"hides {tmp_path}/objects" in (await tools.sh("git log")).text
    tools.paths.config_file.write_text(f'[sandbox]\nwrite = ["{tmp_path}/objects"]')
    assert (await tools.sh("git log --format=%s")).text == "one\n[exit 0]"


async def test_git_clean_and_a_clone_into_the_project_meet_no_mount_point(tools, tmp_path):
    origin = "git init -q /tmp/o && git -C /tmp/o commit -q --allow-empty -m x"
    assert (await tools.sh(f"{origin} && git clone -q /tmp/o . && touch a")).text == "[exit 0]"
    assert (await tools.sh("git clean -fdx")).text == "Removing a\n[exit 0]"
    tools.put("b", "")
    await tools.sh("git clean -n; mkdir .nodwyn; echo x > .nodwyn/init.scm")
    assert not (tools.root / ".nodwyn").exists()
