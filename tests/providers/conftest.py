import pytest

from tests.support.vendor import Vendor


@pytest.fixture
def vendor():
    with Vendor() as scripted:
        scripted.models["scripted"] = 200_000
        yield scripted


@pytest.fixture
def use(agent, home, vendor):
    """Make the vendor the conversation's model, on that protocol."""

    def configure(provider, extra="", **fields):
        home.config_file.write_text(vendor.table(provider, **fields) + extra)

    return configure
