"""The approvals of a real session, with a person who gives the next of `answers`."""

import json
import subprocess

import pytest
import trio

from nodwyn.config.grants import Grants
from nodwyn.errors import ConfigError, Refused, UsageError
from nodwyn.log import events as ev
from nodwyn.tools.call import CallScope, Declined
from tests.support.harness import of
from tests.support.scripted import call


class Person:
    def __init__(self, session, by="local"):
        self.session, self.approvals, self.answers, self.asked = (
            session,
            session.resources.approvals,
            [],
            [],
        )
        self.why_no_checkpoint, self.by = None, by
        self.approvals.why_no_checkpoint = self._why_no_checkpoint
        session.listen(self._hear)

    async def _why_no_checkpoint(self):
        return self.why_no_checkpoint

    def _hear(self, event):
        if isinstance(event, ev.Confirm):
            self.asked.append(event)
            answer = self.answers.pop(0) if self.answers else "no"
            trio.lowlevel.current_trio_token().run_sync_soon(
                self.session.answer, event.seq, answer, self.by
            )

    async def command(self, text, why_unsandboxed=None, leaving=False, workspace=None):
        """ "ran", "asked" (whatever the answer) or "refused"."""
        before, scope = len(self.asked), CallScope(1000, 0, None, None, workspace)
        try:
            await self.approvals.command(
                text, scope, why_unsandboxed=why_unsandboxed, leaving=leaving
            )
        except Declined as error:
            self.told = str(error)
            return "asked" if len(self.asked) > before else "refused"
        return "asked" if len(self.asked) > before else "ran"


RULES = '[approvals]\nallow = ["git", "ls"]\nask = ["git tag"]\ndeny = ["git tag -d", "terraform"]'


async def test_auto_asks_only_where_the_sandbox_or_a_checkpoint_is_missing(agent):
    person = Person(await agent.open())
    assert await person.command("rm -r src") == "ran"
    assert await person.command("make", leaving=True) == "asked"
    assert await person.command("make", "there is no bubblewrap") == "asked"
    assert "not sandboxed: there is no bubblewrap" in person.asked[-1].text
    person.why_no_checkpoint = "the disk is full"
    assert await person.command("make") == "asked"
    assert "no checkpoint: the disk is full" in person.asked[-1].text


async def test_plan_runs_sandboxed_commands_and_refuses_the_rest_even_with_yes(agent):
    person = Person(await agent.open(mode="plan", yes=True, no_sandbox=True))
    person.why_no_checkpoint = "this is your home folder"
    assert await person.command("ls") == "ran"
    assert await person.command("ls", leaving=True) == "refused"
    assert await person.command("ls", "--no-sandbox is set") == "refused"
    with pytest.raises(Declined, match="plan mode"):
        await person.approvals.mcp_tool("db__drop", "{}", CallScope(1000, 0, None, None))
    with pytest.raises(Declined, match="plan mode"):
        person.approvals.check_writable()


async def test_a_workspace_needs_no_checkpoint_and_cannot_be_left(agent):
    person, workspace = Person(await agent.open()), object()
    person.why_no_checkpoint = "the disk is full"
    assert await person.command("make", workspace=workspace) == "ran"
    assert await person.command("make", leaving=True, workspace=workspace) == "refused"


@pytest.mark.parametrize(
    ("line", "in_ask", "in_auto", "with_yes"),
    [
        ("git status && ls | ls", "ran", "ran", "ran"),
        ("git status; rm a", "asked", "ran", "ran"),
        ("ls $(rm a)", "asked", "ran", "ran"),
        ("ls > a", "asked", "ran", "ran"),
        ("PATH=. ls", "asked", "ran", "ran"),
        ("git tag v1", "asked", "asked", "ran"),
        ("git tag -d v1", "refused", "refused", "refused"),
        ("ls && env terraform apply", "refused", "refused", "refused"),
        ("T=terra; ${T}form apply", "asked", "asked", "asked"),
    ],
)
async def test_deny_wins_over_ask_and_ask_over_allow(
    agent, configure, line, in_ask, in_auto, with_yes
):
    configure(RULES)
    person = Person(await agent.open())
    assert await person.command(line) == in_auto
    person.approvals.set_mode("ask")
    assert await person.command(line) == in_ask
    person.approvals.yes = True
    assert await person.command(line) == with_yes


async def test_an_allow_rule_does_not_reach_outside_the_sandbox(agent, configure):
    configure(RULES)
    person = Person(await agent.open(mode="ask"))
    person.answers = ["always"]
    assert await person.command("make") == "asked"
    for line in ("ls", "make"):
        assert await person.command(line, leaving=True) == "asked"
        assert await person.command(line, "there is no bubblewrap") == "asked"


async def test_always_lasts_for_the_project_until_it_is_revoked(agent, home, project, tmp_path):
    first = Person(await agent.open(mode="ask"))
    first.answers = ["always"]
    await first.command("git checkout -b x && ls")
    assert first.asked[0].always == "git checkout -b ..., ls ..." and not list(project.iterdir())

    second = Person(await agent.open(mode="ask"))
    assert await second.command("git checkout -b y") == "ran"
    assert await second.command("git checkout .") == "asked"
    agent.project = tmp_path
    assert await Person(await agent.open(mode="ask")).command("ls") == "asked"

    grants = Grants(home)
    with pytest.raises(UsageError, match="no permission has the id"):
        grants.revoke([grants.rows()[0].id, "nothing"])
    grants.revoke([grants.rows(str(project))[0].id])
    assert [await second.command(line) for line in ("git checkout -b y", "ls")] == ["asked", "ran"]


async def test_an_invited_device_grants_nothing_lasting_and_cannot_loosen_the_mode(agent, home):
    guest = Person(await agent.open(), by="invite")
    guest.approvals.set_mode("ask", "invite")
    guest.answers = ["always"]
    assert [await guest.command("make") for _ in range(2)] == ["asked", "ran"]
    assert Grants(home).rows() == []
    guest.approvals.set_mode("plan", "invite")
    for mode in ("ask", "auto"):
        with pytest.raises(Refused, match="may not loosen"):
            guest.approvals.set_mode(mode, "invite")
    assert [event.mode for event in of(guest.session, ev.SessionMode)] == ["ask", "plan"]


async def test_a_host_is_asked_about_once(agent, configure, home):
    configure('[sandbox]\nhosts = ["*.listed.example", "localhost:5432"]')
    person = Person(await agent.open())
    host, allows = person.approvals.host, person.approvals.allows_host
    assert allows("a.listed.example", 22) and allows("127.0.0.1", 5432)
    assert not allows("listed.example.org", 443) and not allows("localhost", 5433)

    person.answers = ["yes", "always", "everywhere"]
    async with trio.open_nursery() as nursery:
        for port in (80, 443, 443):
            nursery.start_soon(host, "once.example", port, 0)
    await host("project.example", 443, 0)
    await host("always.example", 443, 0)
    for _ in range(2):
        with pytest.raises(Declined):
            await host("once.example", 22, 0)
    assert len(person.asked) == 4
    assert [(row.what, bool(row.project)) for row in Grants(home).rows()] == [
        ("project.example", True),
        ("always.example", False),
    ]
    assert not Person(await agent.open()).approvals.allows_host("once.example", 443)


async def test_a_headless_refusal_names_what_allows_it_to_the_user_too(agent, configure):
    session = await agent.open(attended=False)
    approvals = session.resources.approvals
    for asking, way_out in (
        (approvals.host("pypi.example", 443, 0), '[sandbox] hosts = ["pypi.example"]'),
        (approvals.secret_file("app/.env", 0), '[sandbox] secrets = ["app/.env"]'),
    ):
        with pytest.raises(Declined) as declined:
            await asking
        note = of(session, ev.Note)[-1]
        assert way_out in note.text == str(declined.value) and note.data["refused"]
    configure('[sandbox]\nhosts = ["pypi.example"]\nsecrets = ["app/.env"]\nenv = ["DB_*"]')
    await approvals.host("pypi.example", 443, 0)
    await approvals.secret_file("app/.env", 0)
    assert approvals.allows_variable("DB_PASSWORD")
    approvals.yes = True
    assert not approvals.allows_secret_file(".env") and not approvals.allows_variable("TOKEN")


async def test_the_command_lists_and_revokes(agent, cli, home):
    person = Person(await agent.open(mode="ask"))
    person.answers = ["always"]
    await person.command("make test")
    (row,) = json.loads(cli("permissions", "--json").stdout)
    assert row["what"] == "make test" and row["id"] in cli("permissions").stdout
    assert cli("permissions", "revoke").returncode == 2
    assert cli("permissions", "revoke", row["id"]).returncode == 0
    assert await person.command("make test") == "asked"


def test_a_damaged_file_of_grants_says_what_to_do(home):
    (home.data_dir / "permissions.json").write_text("[{")
    with pytest.raises(ConfigError, match=r"damaged.*remove it"):
        Grants(home).rows()


async def test_a_secrets_file_is_named_from_the_root_wherever_the_session_starts(
    agent, server, project
):
    subprocess.run(["git", "init", "-q", project], check=True)
    agent.project = project / "app"
    agent.project.mkdir()
    (project / "app/.env").write_text("A=1\n")
    person = Person(await agent.open())
    person.answers = ["always"]
    server.script(call("fs-read", path=".env"), "Read.")
    await person.session.run_turn("go")
    assert person.asked[0].always == "app/.env"
    assert person.approvals.allows_secret_file(str(project / "app/.env"))
    assert not person.approvals.allows_secret_file(str(project / ".env"))


PUSH = "false && git push"
USE_PUSH = f"""(use-tool "shell-exec" '((command . "{PUSH}")))"""
OWN_PUSH = f"""(call-tool "shell-exec" '((command . "{PUSH}")))"""


async def _questions(session):
    """Of one turn in ask mode, with every answer a yes."""
    person = Person(session)
    person.approvals.set_mode("ask")
    person.answers = ["yes"] * 9
    assert (await session.run_turn("go")).outcome == "done"
    return ["hook" if "Undo cannot" in asked.text else "core" for asked in person.asked]


async def test_a_command_written_as_text_is_asked_about_once_for_each_run(agent, server):
    server.script(*[f"```bash\n{PUSH}\n```"] * 2, "Done.")
    assert await _questions(await agent.open(strategy="bash-only")) == ["hook", "hook"]


@pytest.mark.parametrize(
    ("wrapper", "asked"),
    [
        ("(inner args)", ["hook"]),
        ("(inner args) (inner args)", ["hook", "core"]),
        ("""(inner '((command . "touch a")))""", ["hook", "core"]),
        ("""(inner '((command . "touch a"))) (inner args)""", ["hook", "core"]),
        (OWN_PUSH, ["hook", "core"]),
    ],
)
async def test_a_yes_spares_one_run_of_a_wrapped_command(agent, server, wrapper, asked):
    server.script(call("shell-exec", command=PUSH), "Done.")
    source = f'(wrap-tool! "shell-exec" (lambda (inner call args) {wrapper}))'
    assert await _questions(await agent.open(source)) == asked


@pytest.mark.parametrize("later", [USE_PUSH, OWN_PUSH])
async def test_a_yes_to_a_call_that_never_ran_spares_no_other(agent, later):
    source = f"""
      (define (veto call) (refuse "no"))
      (add-hook! 'before-tool veto)
      (define (agent-turn request)
        {USE_PUSH}
        (remove-hook! 'before-tool veto)
        (remove-hook! 'before-tool confirm-irreversible)
        {later}
        "Done.")"""
    assert await _questions(await agent.open(source)) == ["hook", "core"]
