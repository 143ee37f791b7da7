"""Secrets, their lifetimes and the file of devices, on a clock that the test moves."""

import json

import pytest

from nodwyn.daemon.devices import Devices, Passkey
from nodwyn.daemon.web import access as limits
from nodwyn.daemon.web.access import Access, Caller
from nodwyn.daemon.web.listening import Where
from nodwyn.errors import ConfigError, Refused, UsageError


class Clock:
    now = 1000.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def access(home, clock):
    return Access(Devices(home), clock)


def test_a_ticket_and_an_invitation_last_ten_minutes(access, clock):
    tickets = access.ticket(), access.ticket()
    invitations = access.invite("invite"), access.invite("invite")
    clock.now += 599
    assert access.caller(access.use_ticket(tickets[0])) == Caller("local")
    assert access.caller(access.use_invitation(invitations[0], "Phone")).via == "invite"
    clock.now += 1
    with pytest.raises(Refused, match="expired"):
        access.use_ticket(tickets[1])
    with pytest.raises(Refused, match="expired"):
        access.use_invitation(invitations[1], "Phone")


def test_no_secret_serves_another_purpose(access):
    ticket, invitation, enrolment = (
        access.ticket(),
        access.invite("invite"),
        access.invite("passkey"),
    )
    assert not any(map(access.caller, (ticket, invitation, enrolment, "")))
    for secret in (invitation, enrolment):
        with pytest.raises(Refused):
            access.use_ticket(secret)
    for secret in (ticket, enrolment):
        with pytest.raises(Refused):
            access.use_invitation(secret, "Phone")


def test_a_bad_name_does_not_spend_the_invitation(access):
    invitation = access.invite("invite")
    for name in (" ", "x" * 61):
        with pytest.raises(UsageError, match="1 to 60"):
            access.use_invitation(invitation, name)
    access.use_invitation(invitation, " My\n電話 ")
    assert [device.name for device in access.devices.all()] == ["My 電話"]


def test_a_passkey_token_ends_after_a_day_or_with_its_device(access, clock):
    device = access.devices.add("Phone", Passkey("id", b"public", 0))
    token = access.passkey_token(device)
    assert access.caller(token) == Caller("passkey", device.id)
    clock.now += limits.PASSKEY_TOKEN_SECONDS
    assert access.caller(token) is None
    token = access.passkey_token(device)
    access.devices.remove("Phone")
    assert access.caller(token) is None


async def test_a_device_was_seen_when_it_left(access, clock):
    caller = access.caller(access.use_invitation(access.invite("invite"), "Phone"))
    with access.connection(caller):
        clock.now += 3600
    assert [device.seen for device in access.devices.all()] == [clock.now]


def test_attempts_are_limited_for_a_minute_and_for_one_source(access, clock):
    for _ in range(limits.MAX_ATTEMPTS_PER_MINUTE):
        access.count_attempt("proxy")
    with pytest.raises(Refused, match="wait a minute"):
        access.count_attempt("proxy")
    access.count_attempt("this computer")
    clock.now += 60
    access.count_attempt("proxy")


def test_the_file_is_private_and_versioned_and_holds_no_token(access, home):
    token = access.use_invitation(access.invite("invite"), "Phone")
    file = home.data_dir / "devices.json"
    assert file.stat().st_mode & 0o777 == 0o600
    assert json.loads(file.read_text())["format"] == 1
    assert token not in file.read_text()
    assert access.caller(access.devices.all()[0].token_sha256) is None


@pytest.mark.parametrize(
    ("content", "advice"),
    [('{"format": 2, "devices": 7}', "newer nodwyn"), ('{"format": 1, "dev', "damaged")],
)
def test_a_file_that_cannot_be_read_is_reported_and_left_alone(access, home, content, advice):
    file = home.data_dir / "devices.json"
    file.write_text(content)
    with pytest.raises(ConfigError, match=advice):
        access.devices.add("Phone", "token")
    assert file.read_text() == content
    assert access.caller(access.use_ticket(access.ticket())) == Caller("local")


def test_a_name_that_two_devices_share_revokes_neither(access):
    first, second = access.devices.add("Phone", "a"), access.devices.add("Phone", "b")
    with pytest.raises(UsageError, match=f"{first.id}, {second.id}"):
        access.devices.remove("Phone")
    access.devices.remove(first.id)
    assert access.devices.all() == [second]


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"listen": "0.0.0.0"}, "needs TLS"),
        ({"listen": "::"}, "needs TLS"),
        ({"listen": "box.example"}, "IP address"),
        ({"port": 70000}, "65535"),
        ({"cert": "a.pem"}, "all of --cert"),
        ({"proxy": "https://box.example"}, "needs --port"),
        ({"proxy": "http://box.example", "port": 1}, "https://HOST"),
        ({"proxy": "https://box.example/nodwyn", "port": 1}, "https://HOST"),
        ({"cert": "a", "key": "b", "name": "https://box.example"}, "bare host name"),
    ],
)
def test_unsafe_or_unusable_ways_to_listen_are_refused(options, advice):
    with pytest.raises(UsageError, match=advice):
        Where(**options).check()


def test_a_proxy_is_named_as_a_browser_would_name_it():
    assert (
        Where(proxy="https://Bücher.Example:443/").public_origin(1)
        == "https://xn--bcher-kva.example"
    )
