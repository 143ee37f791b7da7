"""What a session of file reads would cost on each protocol. A model of cost, and not a bill.

The real command talks to the tests' scripted vendor, which counts four bytes as a token and keeps
a prompt cache by each provider's documented rules. Every reply is 400 tokens. A token that is not
read from the cache is priced as a write, which is the dearer.
"""

import itertools

from scratch import row, scratch

from nodwyn.protocol_table import PROTOCOLS
from tests.support.long_session import NOTE, source, wants_note
from tests.support.scripted import call, reply
from tests.support.vendor import Vendor

READ, WRITE, OUTPUT = 0.10, 2.50, 10  # USD per million tokens
REPLY_TOKENS = 400
SESSIONS = {"30 reads of 6 KB": (30, 100), "60 reads of 18 KB": (60, 300)}


def price(provider: str, rounds: int, lines: int) -> tuple[str, ...]:
    numbers = itertools.count()

    def step(request: object) -> object:
        if wants_note(request):
            return reply(NOTE)
        number = next(numbers)
        return call("fs-read", path=f"f{number}.py") if number < rounds else "Done."

    with scratch() as at, Vendor() as vendor:
        for number in range(rounds):
            (at.project / f"f{number}.py").write_text(source(number, lines))
        vendor.models["scripted"] = 200_000
        vendor.always(step)
        (at.home / "config.toml").write_text(vendor.table(provider, num_ctx=200_000))
        at.run("run", "Read the files.")
    if vendor.refusals:
        raise SystemExit(f"{provider} refused a request: {vendor.refusals[0]}")
    sent, read = sum(b.prompt for b in vendor.bills), sum(b.read for b in vendor.bills)
    cost = read * READ + (sent - read) * WRITE + len(vendor.bills) * REPLY_TOKENS * OUTPUT
    compactions = sum(map(wants_note, vendor.requests))
    return str(compactions), f"{sent / 1000:,.0f}k", f"{read / sent:.1%}", f"${cost / 1e6:.3f}"


print("| session | provider | compactions | input tokens | from the cache | cost |")
print("|---|---|--:|--:|--:|--:|")
for name, size in SESSIONS.items():
    for provider in PROTOCOLS:
        row(name, f"`{provider}`", *price(provider, *size))
