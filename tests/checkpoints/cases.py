"""Seeded cases for undo and redo: a random tree, random turns, and a user who edits between them.

What undo must give back is known without it: the user's edits are made to a copy of each earlier
state as well.
"""

import os
import random
import shlex
import shutil
import subprocess

from tests.checkpoints.rig import GIT, put, state

NAMES = ["a.py", "b.txt", "README", "data.db", "with space", "-dash", "ünï", "日本語", "q\"uo'te"]
NAMES += ["new\nline", "tab\there", "back\\slash", "*", ".hidden", ".gitattributes", "f644 x"]
NAMES += [os.fsdecode(b"\xff\xfe")]
FOLDERS = ["", "", "src/", "src/deep/", "build/", "a dir/", "vendor/lib/", "src.d/"]
MODES = [0o644, 0o600, 0o755, 0o444, 0o664, 0o700]
SHARED = "shared.txt"  # the agent edits its odd lines, and the user its even ones
SHARED_LINES = 12


def content(rng):
    words = [rng.choice(["one", "two", "", "é", "  x"]) for _ in range(rng.randrange(12))]
    return rng.choice(
        [
            "\n".join(words).encode(),
            "".join(f"{word}\r\n" for word in words).encode(),
            "\n".join(words).encode("utf-16"),
            "\ufeff".encode() + "\n".join(words).encode("latin-1"),
            rng.randbytes(rng.choice([1, 300, 40_000])),
            b"",
        ]
    )


def make_repositories(folder):
    """Once for all cases: a git folder, which filters and line endings would show through."""
    put(folder, {"a.py": "committed\n", ".gitignore": "build/\n*.db\n"})
    script = f"{GIT} init -q --template=; {GIT} add .; {GIT} commit -qm first; {GIT} branch side"
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True)


def plant(rng, root, repository):
    root.mkdir()
    for place in rng.choice([[], [""], [""], ["vendor/lib"], ["", "vendor/lib"]]):
        shutil.copytree(repository, root / place, dirs_exist_ok=True)
    for _ in range(rng.randrange(14)):
        path = root / (rng.choice(FOLDERS) + rng.choice(NAMES))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        if path.name == ".gitattributes":
            path.write_text("* text eol=crlf ident\n")
        elif rng.random() < 0.15:
            path.symlink_to(rng.choice(["a.py", "missing", "src", "."]))
        else:
            path.write_bytes(content(rng))
            path.chmod(rng.choice(MODES))
    (root / "empty").mkdir(rng.choice([0o755, 0o700]))
    put(root, {SHARED: "".join(f"<{number}>\n" for number in range(SHARED_LINES))})


def command(rng, root):
    """Any of these may fail, or do something other than it seems to; that is a change too."""
    names = sorted(name for name in state(root) if ".git" not in name and not is_users(name))
    old = shlex.quote("./" + rng.choice(names or ["none"]))
    new = shlex.quote("./" + rng.choice(FOLDERS) + rng.choice(NAMES))
    theirs = "':!mine*' ':!shared.txt'"
    return rng.choice(
        [
            f"rm -rf {old}",
            f"mv {old} {new}",
            f"cp -a {old} {new}",
            f"chmod {rng.choice(MODES) | 0o500:o} {old}",
            f"printf 'more\\r\\n\\0' >> {old}",
            f": > {old}",
            f"sed -i s/one/1/ {old}",
            f"mkdir -p {new}/inner && echo x > {new}/inner/x",
            f"rm -rf {old}; mkdir {old}; echo in > {old}/in",
            f"rm -rf {old}; echo file > {old}",
            f"rm -rf {old}; ln -s nowhere {old}",
            "rm -rf src vendor build",
            "rm -rf .git",
            "mkdir -p linked; echo gitdir: nowhere > linked/.git",
            f"{GIT} --git-dir=.git add -f -- {theirs}; {GIT} --git-dir=.git commit -qm more",
            f"{GIT} --git-dir=.git branch -D side",
            f"{GIT} --git-dir=.git clean -qfdx -- {theirs}",
        ]
    )


def is_users(name):
    return name.startswith("mine") or name == SHARED


async def act(rng, rig):
    choice, mark = rng.random(), rng.randrange(10**6)
    if choice < 0.15:
        name = f"{rng.choice(FOLDERS)}new{mark}/{rng.choice(NAMES[:9])}"
        await rig.call("fs-write", path=name, content=rng.choice(["a\nb\n", "a\r\n", "é"]))
    elif choice < 0.35:
        line = f"<{rng.randrange(1, SHARED_LINES, 2)}>"
        await rig.call("fs-edit", path=SHARED, old=line, new=f"{line} agent {mark}")
    else:
        commands = (command(rng, rig.root) for _ in range(rng.randint(1, 3)))
        await rig.call("shell-exec", command="; ".join(commands))


def user_edits(rng, root, states):
    """Edit the project, and each of these states of it in the same way."""
    if rng.random() < 0.5:
        name, data = f"mine{rng.randrange(3)}", content(rng)
        (root / name).write_bytes(data)
        for known in states:
            known[name] = (oct((root / name).stat().st_mode), data)
    if rng.random() < 0.5:
        line = b"<%d>" % rng.randrange(0, SHARED_LINES, 2)
        edited = b"%b user %d" % (line, rng.randrange(10**6))
        (root / SHARED).write_bytes((root / SHARED).read_bytes().replace(line, edited))
        for known in states:
            known[SHARED] = (known[SHARED][0], known[SHARED][1].replace(line, edited))


def assert_is(root, expected, what):
    """Undo leaves git's new objects, since commits that the user makes later may need them."""
    found = state(root)
    found = {n: found[n] for n in found if n in expected or ".git/objects/" not in n}
    wrong = {n: (expected.get(n), found.get(n)) for n in {*found, *expected}}
    wrong = {name: pair for name, pair in wrong.items() if pair[0] != pair[1]}
    assert not wrong, f"after {what}: {str(wrong)[:2000]}"


async def run_case(seed, rig):
    """Gives the number of turns that it undid."""
    rng, root = random.Random(seed), rig.root
    states = [state(root)]
    for _ in range(rng.randint(1, 3)):
        with rig.turn():
            for _ in range(rng.randint(1, 2)):
                await act(rng, rig)
            await rig.call("fs-write", path=f"turn{len(states)}", content="so that it counts\n")
        states.append(state(root))
        user_edits(rng, root, states)
    for turn in reversed(range(len(states) - 1)):
        await rig.undo()
        assert_is(root, states[turn], f"undo to {turn} of case {seed}")
        user_edits(rng, root, states)
    for turn in range(1, len(states)):
        await rig.redo()
        assert_is(root, states[turn], f"redo to {turn} of case {seed}")
    return len(states) - 1
