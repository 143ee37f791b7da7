import shlex
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodwyn.tools.permissions.command_line import read_command_line
from nodwyn.tools.permissions.coverage import coverage
from nodwyn.tools.permissions.rules import Match, match, seems_to_run


@pytest.mark.parametrize(
    "line",
    [
        "git push",
        "make && git push -u origin main",
        "true\ngit push",
        "(cd sub; git push) | tee log",
        "echo $(git push)",
        'echo "`git push`"',
        "diff <(git push) a",
        "if true; then git push; fi",
        "for a in b; do git push & done",
        "f() { git push; }; f",
        "X=$(git push)",
        "A=1 git push",
        "/usr/bin/git push",
        "'git' \"pu\"sh",
        "g\\it push",
        "gi\\\nt push",
        "git -C sub -c a=b --no-pager push",
        "git >/dev/null push",
        "true && git 2>&1 push",
        "sudo -u me env A=b timeout -k 5 10s nice git push",
        "command git push",
        "uv run git push",
        "bash -lc 'cd x && git push'",
        "sh -c \"eval 'git push'\"",
        "find . -exec git push \\;",
        "echo origin | xargs git push",
        "cat <<EOF\n$(git push)\nEOF",
        '"$HOME/bin/git" push',
    ],
)
def test_a_rule_finds_its_command_however_it_is_written(line):
    assert match(line, "git push") == Match.YES and seems_to_run(line, "git push")


@pytest.mark.parametrize(
    ("line", "has_its_words"),
    [
        ("G=git; $G push", True),
        ("echo git push | sh", True),
        ("bash <<EOF\ngit push\nEOF", True),
        ("echo push | xargs git", True),
        ("ssh box 'git push'", True),
        ("""python -c "run(['git', 'push'])" """, True),
        ("python - <<'EOF'\nos.system('git push')\nEOF", True),
        ("git rebase -x 'git push' main", True),
        ("cat <<EOF\n`git push`\nEOF", True),
        ("ls \r#; git push", True),
        ("git {push,}", True),
        ("git $'\\x70ush'", False),
        ("/usr/bin/gi? push", False),
        ('eval "$(base64 -d <<< Z2l0IHB1c2g=)"', False),
        ("env " * 3000 + "true", False),
    ],
    ids=lambda value: str(value)[:40],
)
def test_what_cannot_be_read_is_not_taken_for_harmless(line, has_its_words):
    assert match(line, "git push") == Match.MAYBE
    assert seems_to_run(line, "git push") == has_its_words


@pytest.mark.parametrize(
    "line",
    [
        "git status",
        "git stash push",
        "git commit -m 'before git push'",
        "git log --grep push $RANGE",
        "echo git push",
        "grep -rn 'git push' docs | head",
        "cat > notes <<'EOF'\nThen `git push`.\nEOF",
        "timeout 5 grep git push.txt",
        '"$VENV/bin/python" -m pytest "$FILE"',
        "source .venv/bin/activate && bash test.sh # git push",
        "",
    ],
)
def test_a_rule_leaves_other_commands_alone(line):
    assert match(line, "git push") == Match.NO


@pytest.mark.parametrize(
    ("line", "rule", "is_found"),
    [
        ("rm -fr x", "rm -rf", True),
        ("rm -r x -f", "rm -rf", True),
        ("rm -r x", "rm -rf", False),
        ("git push origin main --force", "git push --force", True),
        ("git push origin main", "git push main", True),
        ("git push origin fix", "git push main", False),
        ("npm run deploy:prod", "npm run deploy*", True),
        ("python3 -m twine upload dist/*", "twine upload", True),
        ("cargo +nightly publish", "cargo publish", True),
    ],
)
def test_options_and_later_words_may_stand_anywhere(line, rule, is_found):
    assert match(line, rule) == (Match.YES if is_found else Match.NO)


WRAPPINGS = [
    "true && {}", "false || {}", "({})", "{{ {}; }}", "echo $( {} )", ": | {}", "X=$( {} )",
    "if true; then {}; fi", "for i in 1; do {}; done", "cat <( {} )", "# a\\\n{}", "! {}",
    "bash -c {q}", "eval {q}", "echo {q} | bash", "env A=1 sh -c {q}", "bash <<< {q}",
    "timeout 5 bash -ec {q}", "echo {q} | xargs -0 bash -c", "trap {q} EXIT", "C={q}; eval \"$C\"",
]  # fmt: skip


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(WRAPPINGS), max_size=4))
def test_whatever_bash_runs_is_noticed(tmp_path_factory, wrappings):
    line, folder = "touch marker", tmp_path_factory.mktemp("run")
    for wrapping in wrappings:
        line = wrapping.format(line, q=shlex.quote(line))
    subprocess.run(["bash", "-c", line], cwd=folder, capture_output=True, input=b"", check=False)
    assert not (folder / "marker").exists() or seems_to_run(line, "touch marker")


@pytest.mark.parametrize(
    "line",
    ["ls > a", "ls $(x)", "ls `x`", "A=1 ls", "ls &", "ls $A", "(ls)", "ls <a", "ls # a", "ls '"],
)
def test_only_literal_commands_are_plain(line):
    assert not read_command_line(line).is_plain
    assert read_command_line("ls -l 'a b' *.py 2>&1 | wc && pwd >/dev/null").is_plain


@pytest.mark.parametrize(
    ("allowed", "other", "is_covered"),
    [
        ("git checkout -b x", "git checkout -b y", True),
        ("ls", "ls -la src", True),
        ("pytest -q a.py | tail -5", "pytest -q b.py", True),
        ("git commit -m one", "git commit -m 'and two'", True),
        ("make test", "make test", True),
        ("git checkout -b x", "git checkout .", False),
        ("git checkout -b x", "git checkout -b y -f", False),
        ("git checkout main", "git checkout .", False),
        ("git reset HEAD a", "git reset --hard", False),
        ("git commit -m one", "git commit --amend -m two", False),
        ("git diff --output x", "git diff --output main.py", False),
        ("go test -coverprofile c", "go test -coverprofile main.go", False),
        ("git diff", "git diff --output=main.py", False),
        ("git branch x", "git branch -D x", False),
        ("make test", "make clean", False),
        ("rm a.o", "rm a.c", False),
        ("cd build && rm -r *", "rm -r *", False),
        ("cat a", "cat a > b", False),
        ("echo a", "echo $(rm a)", False),
        ("ls", "ls; rm a", False),
        ("ls", "./ls", False),
    ],
)
def test_always_never_widens_to_a_destructive_sibling(allowed, other, is_covered):
    assert (set(coverage(other)) <= set(coverage(allowed))) == is_covered
