"""200 rounds on each protocol, against the strict scripted stand-in for a vendor."""

import pytest

from nodwyn.protocol_table import PROTOCOLS
from tests.support import long_session
from tests.support.vendor import Vendor

pytestmark = pytest.mark.timeout(900)
SIZE = {"num_ctx": 160_000}


@pytest.fixture
def vendor():
    with Vendor() as scripted:
        scripted.models["scripted"] = SIZE["num_ctx"]
        yield scripted


@pytest.mark.parametrize("provider", PROTOCOLS)
async def test_nothing_is_refused_and_nearly_all_is_read_from_the_cache(
    agent, home, vendor, provider
):
    home.config_file.write_text(vendor.table(provider, **SIZE))
    await long_session.run(agent, vendor, rounds=200, lines=100)
    read, sent = (sum(getattr(bill, part) for bill in vendor.bills) for part in ("read", "prompt"))
    print(f"{provider}: {read / sent:.1%} of {sent:,} input tokens were cache reads")
    assert read / sent >= 0.95


async def test_nothing_is_refused_when_each_turn_is_on_another_protocol(agent, home, vendor):
    tables = [vendor.table(provider, provider, **SIZE) for provider in PROTOCOLS]
    home.config_file.write_text("".join([vendor.table("openai", **SIZE), *tables]))
    await long_session.run(agent, vendor, rounds=200, lines=100, names=PROTOCOLS)
