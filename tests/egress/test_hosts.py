"""The check alone, with no network: none of these hosts is ever contacted."""

import pytest

from nodwyn.config.bindings import BEARER, parse_binding, parse_bindings
from nodwyn.config.urls import origin_of, split_url
from nodwyn.egress.origin import host_of, why_key_is_denied, why_origin_is_denied
from nodwyn.errors import ConfigError, UsageError


def binding(dest, **fields):
    table = {"class": "main", "dest": dest, "methods": ["POST"], "positions": [BEARER]}
    return parse_binding(table | fields, "test")


@pytest.mark.parametrize(
    ("dest", "url", "allowed"),
    [
        ("api.example", "https://api.example/v1", True),
        ("api.example", "https://API.Example/v1", True),
        ("API.EXAMPLE", "https://api.example", True),
        ("api.example", "https://api.example:8443", True),
        ("api.example:443", "https://api.example", True),
        ("api.example:8443", "https://api.example:8443", True),
        ("api.example:8443", "https://api.example", False),
        ("api.example", "https://api.example.other.example", False),
        ("api.example", "https://myapi.example", False),
        ("api.example", "https://sub.api.example", False),
        ("api.example", "https://other.example/api.example", False),
        ("api.example", "https://other.example#@api.example", False),
        ("api.example", "https://other.example?@api.example", False),
        ("api.example", "http://api.example", False),
        ("bücher.example", "https://xn--bcher-kva.example", True),
        ("::1", "http://[0:0:0:0:0:0:0:1]:8080", True),
        ("[::1]:8080", "http://[::1]:8080", True),
        ("[::1]:8080", "http://[::1]:8081", False),
        ("[2001:DB8::1]", "https://[2001:db8:0::1]", True),
        ("[2001:db8::1]", "http://[2001:db8::1]", False),
        ("localhost", "http://localhost:8080", True),
        ("localhost", "http://127.0.0.1:8080", False),
        ("localhost.example", "http://localhost.example", False),
        ("127.0.0.1.example", "http://127.0.0.1.example", False),
    ],
)
def test_a_key_goes_only_to_its_exact_host_over_https_or_loopback(dest, url, allowed):
    reason = why_key_is_denied([binding(dest)], "main", origin_of(url), "POST", BEARER)
    assert (reason is None) == allowed


@pytest.mark.parametrize(
    "url",
    [
        "https://api.example@other.example",
        "https://api.example:x@other.example",
        "https://other.example\\@api.example",
        "https://api.example\\.other.example",
        "https://api.example\t.other.example",
        "https://api%2eexample",
        "https://api.example/a\r\nHost: other.example",
        "https://[::1%25lo]",
        "https://[::1",
        "https://",
        "https://a..example",
        "//api.example",
        "file:///a.txt",
        "https://api.example/\ud800",
        "https://api.example/" + "a" * 9000,
    ],
    ids=lambda url: ascii(url[:50]),
)
def test_a_url_that_could_be_read_two_ways_is_refused(url):
    with pytest.raises(UsageError):
        split_url(url)


def test_a_host_is_named_with_its_port_and_a_path_is_escaped_once():
    assert [host_of("https://A.example/x"), host_of("http://[::1]")] == [
        "a.example:443",
        "[::1]:80",
    ]
    assert split_url("http://h/a b/é%20?q=1&r=[2]#part")[1] == "/a%20b/%C3%A9%20?q=1&r=[2]"


def test_a_binding_without_a_port_does_not_open_every_port_to_requests_without_a_key():
    bindings = [binding("api.example"), binding("127.0.0.1"), binding("localhost:81")]
    for url, allowed in {
        "https://api.example": True,
        "https://api.example:8443": False,
        "http://api.example:443": False,
        "http://127.0.0.1:82": False,
        "http://localhost:81": True,
    }.items():
        assert (why_origin_is_denied(origin_of(url), bindings, "f") is None) == allowed, url


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dest": "*.example"}, "one exact name"),
        ({"dest": "https://a.example"}, "one exact name"),
        ({"dest": "a.example/v1"}, "one exact name"),
        ({"dest": "a.example:443 "}, "one exact name"),
        ({"dest": ""}, "one exact name"),
        ({"methods": "POST"}, "methods must be a list"),
        ({"positions": ["query:key"]}, "positions must be a list of header"),
        ({"positions": ["header:Host"]}, "positions must be a list of header"),
        ({"method": ["GET"]}, "did you mean methods"),
    ],
)
def test_a_mistaken_binding_says_what_fits(fields, message):
    with pytest.raises(ConfigError, match=message):
        binding(**{"dest": "a.example"} | fields)


def test_single_brackets_are_explained():
    with pytest.raises(ConfigError, match="double brackets"):
        parse_bindings('[bind]\nclass = "a"', "bindings.toml")
