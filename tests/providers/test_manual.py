import re
from pathlib import Path

from nodwyn.egress.retry import MAX_ATTEMPTS, MAX_ATTEMPTS_BY_KIND, MAX_OVERLOADED_ATTEMPTS
from nodwyn.models.protocols.protocol import Settings
from nodwyn.models.protocols.table import protocol_for

PAGE = (Path(__file__).parents[2] / "docs" / "providers.md").read_text()


def test_the_addresses_in_the_manual_lead_where_it_says():
    rows = re.findall(r"^\| `(\w+)` \| `(http.*?)` \| `(.*?)` \|$", PAGE, re.MULTILINE)
    assert len(rows) == 12
    for provider, url, endpoint in rows:
        assert protocol_for(provider).shape(Settings(url, "m")).url == endpoint


def test_the_manual_gives_the_number_of_attempts():
    limits = {"server": MAX_ATTEMPTS, "rate-limit": MAX_OVERLOADED_ATTEMPTS, **MAX_ATTEMPTS_BY_KIND}
    for kind, attempts in limits.items():
        assert re.search(rf"^\| `{kind}` \|[^|]*\| {attempts}\b", PAGE, re.MULTILINE)
