"""Every server here is the test's own, on loopback."""

import base64
import socket

import pytest
import trio

from nodwyn.log.events import ConfirmAnswer
from tests.tools.conftest import until

SERVE = (
    'perl -MIO::Socket::INET -e \'$s = IO::Socket::INET->new(LocalAddr => "127.0.0.1:%d",'
    ' Listen => 5, ReuseAddr => 1) or die; open F, ">up"; close F;'
    ' while ($c = $s->accept) { print $c "inner\\n"; close $c }\''
)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def hosts_asked(tools):
    return [confirm.always for confirm in tools.asked if confirm.topic == "host"]


def checks(tools):
    return [(check.host, check.method, check.allowed) for check in tools.checks]


def answer_hosts(tools, answer):
    async def ask(confirm):
        tools.asked.append(confirm)
        return ConfirmAnswer(confirm.seq, await answer() if confirm.topic == "host" else "yes")

    tools.approvals.ask = ask


async def no():
    return "no"


@pytest.fixture
def proxy(listener, monkeypatch):
    """The user's own, so that no name is ever looked up."""
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, f"http://me:Pr0xyPassword@127.0.0.1:{listener.port}")
    return listener


@pytest.fixture
async def every_name_is_loopback():
    class Resolver:
        async def getaddrinfo(self, host, port, *_):
            return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", port))]

    trio.socket.set_custom_hostname_resolver(Resolver())


async def test_a_command_has_no_network_but_loopback(tools):
    shown = await tools.sh("tail -n +3 /proc/net/dev | cut -d: -f1; tail -n +2 /proc/net/route")
    assert shown.text.split() == ["lo", "[exit", "0]"]
    failed = await tools.sh("echo 'connect: Network is unreachable'")
    assert "sandbox.hosts" in failed.text
    assert "sandbox.hosts" in failed.refused[0]


async def test_a_service_of_this_machine_asks_once_and_each_command_is_logged(tools, listener):
    for _ in range(2):
        assert (await tools.sh(f"curl -s {listener.url} {listener.url}")).text == (
            "servedserved\n[exit 0]"
        )
    assert hosts_asked(tools) == [f"localhost:{listener.port}"]
    assert tools.asked[-1].detail.startswith("curl")
    assert checks(tools) == [(f"127.0.0.1:{listener.port}", "TCP", True)] * 2


@pytest.mark.parametrize("flags", ["", "--noproxy ''", "--noproxy '' -p"])
async def test_a_declined_host_gets_nothing_and_both_are_told(tools, listener, flags):
    answer_hosts(tools, no)
    outcome = await tools.sh(f"curl -s {flags} -d x {listener.url} || true")
    assert f"did not let this reach localhost:{listener.port}" in outcome.refused[0]
    assert outcome.refused[0] in outcome.text
    assert not listener.requests
    assert [allowed for *_, allowed in checks(tools)] == [False]


async def test_the_users_proxy_is_used_and_its_password_stays_outside(tools, proxy):
    outcome = await tools.sh("curl -s -d x http://a.test/p?q; curl -sp http://b.test:81/; env")
    assert outcome.text.startswith("servedserved")
    assert "Pr0xy" not in outcome.text
    assert "redacted" not in outcome.text
    lines = [request.partition("\n")[0] for request in proxy.requests]
    assert lines == [
        "POST http://a.test/p?q HTTP/1.1",
        "CONNECT b.test:81 HTTP/1.1",
        "GET / HTTP/1.1",
    ]
    login = base64.b64encode(b"me:Pr0xyPassword").decode()
    assert [login in request for request in proxy.requests] == [True, True, False]
    assert hosts_asked(tools) == ["a.test", "b.test:81"]
    assert checks(tools) == [("a.test:80", "POST", True), ("b.test:81", "CONNECT", True)]


async def test_a_second_request_cannot_follow_the_first_through_the_proxy(tools, proxy):
    requests = "".join(f"GET http://{h}/ HTTP/1.1\\r\\nHost: {h}\\r\\n\\r\\n" for h in "ab")
    await tools.sh(
        f"exec 9<>/dev/tcp/127.0.0.1/${{http_proxy##*:}}; printf '{requests}' >&9; head -c 20 <&9"
    )
    assert [request.split()[1] for request in proxy.requests] == ["http://a/"]


@pytest.mark.parametrize("head", ["nonsense", "GET /x HTTP/1.0", "CONNECT a:b:c HTTP/1.0"])
async def test_a_bad_request_gets_an_answer(tools, proxy, head):
    ask = (
        f"exec 9<>/dev/tcp/127.0.0.1/${{http_proxy##*:}}; printf '{head}\\r\\n\\r\\n' >&9; cat <&9"
    )
    assert (await tools.sh(ask)).text.startswith("HTTP/1.1 502")
    assert not proxy.requests


async def test_a_name_that_leads_to_this_machine_asks_about_that_too(
    tools, listener, every_name_is_loopback
):
    assert (await tools.sh(f"curl -s http://a.test:{listener.port}/")).text.startswith("served")
    assert hosts_asked(tools) == [f"a.test:{listener.port}", f"localhost:{listener.port}"]


async def test_a_host_that_does_not_answer_is_named_with_the_cause(tools, every_name_is_loopback):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        outcome = await tools.sh(f"curl -s https://a.test:{deaf.getsockname()[1]}/")
    assert "Connection refused" in outcome.refused[0]


async def test_a_host_in_the_config_is_reached_without_a_proxy_or_a_question(
    tools, listener, every_name_is_loopback
):
    port = listener.port
    tools.paths.config_file.write_text(f'[sandbox]\nhosts = ["db.test:{port}", "localhost:{port}"]')
    outcome = await tools.sh(f"grep -q db.test /etc/hosts && curl -s --noproxy '*' db.test:{port}")
    assert outcome.text == "served\n[exit 0]"
    assert not hosts_asked(tools)
    assert checks(tools)[0] == (f"db.test:{port}", "TCP", True)


async def test_the_console_is_out_of_reach_whatever_the_answer(
    tools, listener, every_name_is_loopback
):
    tools.unattended(yes=True)
    tools.paths.console_ports_file.write_text(str(listener.port))
    for url in (listener.url, f"http://a.test:{listener.port}/"):
        assert "nodwyn's console" in (await tools.sh(f"curl -s {url}")).text
    assert not listener.requests


async def test_nothing_is_sent_if_a_commands_check_cannot_be_recorded(tools, listener):
    from nodwyn.errors import Halt

    def fail(_):
        raise Halt("the log is full", kind="log")

    scope = tools.use()
    scope.record = fail
    await tools.box.run("shell-exec", f'{{"command": "curl -s {listener.url}"}}', scope)
    assert not listener.requests


async def test_a_timeout_waits_for_the_person(tools, listener):
    async def slowly():
        await trio.sleep(1.2)
        return "yes"

    answer_hosts(tools, slowly)
    assert (await tools.sh(f"curl -s {listener.url}", timeout=1)).text == "served\n[exit 0]"


async def test_a_command_that_gave_up_waiting_is_told_of_the_answer(tools, listener):
    async def afterwards():
        await until((tools.root / "gave-up").exists)
        await trio.sleep(0.3)
        return "yes"

    answer_hosts(tools, afterwards)
    outcome = await tools.sh(f"curl -s -m 0.2 {listener.url}; touch gave-up")
    assert "now allowed: run it again" in outcome.text


async def test_a_server_is_reached_by_later_commands_and_by_the_user_until_it_ends(tools):
    port = free_port()

    def from_outside():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0 and client.recv(9)

    await tools.sh(SERVE % port, background=True)
    await until((tools.root / "up").exists)
    assert (await tools.sh(f"cat </dev/tcp/127.0.0.1/{port}")).text == "inner\n[exit 0]"
    assert f"localhost, at {port}" in (await tools.sh("jobs")).text
    assert await trio.to_thread.run_sync(from_outside) == b"inner\n"
    assert not hosts_asked(tools)
    await tools.sh("kill %1")
    assert not await trio.to_thread.run_sync(from_outside)


@pytest.mark.parametrize(("network", "reached"), [("true", True), ("false", False)])
async def test_the_network_can_be_all_or_nothing(tools, listener, network, reached):
    tools.paths.config_file.write_text(f"[sandbox]\nnetwork = {network}")
    assert ((await tools.sh(f"curl -sS {listener.url}")).exit == 0) == reached
    assert not tools.checks


async def test_without_a_gate_there_is_no_network_and_the_result_says_why(
    tools, listener, monkeypatch
):
    monkeypatch.setattr("nodwyn.tools.sandbox.namespaces.find_program", lambda *_: None)
    outcome = await tools.sh(f"curl -sS {listener.url}")
    assert "nsenter" in outcome.refused[0]
    assert not listener.requests
