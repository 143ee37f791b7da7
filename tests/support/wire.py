"""Run a provider's decoder over bytes, with no network."""

from nodwyn.errors import ModelError
from nodwyn.models.protocols.protocol import Settings
from nodwyn.models.protocols.table import protocol_for


def failures(provider="openai"):
    return protocol_for(provider).failures("http://models.test:8080/v1/chat/completions", "tiny")


def decode(chunks, provider="openai"):
    protocol = protocol_for(provider)
    decoder = protocol.decoder(protocol.shape(Settings("http://h", "tiny")), failures(provider))
    for chunk in chunks:
        decoder.feed(chunk.encode() if isinstance(chunk, str) else chunk)
    return decoder.finish()


def outcome(chunks, provider="openai"):
    """The reply, or all that can be seen of the error."""
    try:
        return decode(chunks, provider)
    except ModelError as error:
        return error.kind, error.retryable, str(error)


def assert_same_however_split(body, provider="openai"):
    expected = outcome([body], provider)
    for cut in range(len(body) + 1):
        assert outcome([body[:cut], body[cut:]], provider) == expected, f"cut at byte {cut}"
    assert outcome([body[n : n + 1] for n in range(len(body))], provider) == expected


class Answers:
    """Stands in for the network, and gives one document to each of a protocol's lookups."""

    def __init__(self, document):
        self.document = document

    async def get(self, url, body=b""):
        return self.document

    def nonsense(self, url, why):
        return failures().nonsense(why.encode())
