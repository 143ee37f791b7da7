"""Run a provider's decoder over bytes, with no network."""

from nodwyn.errors import ModelError
from nodwyn.models.protocols.adapter import adapter_for
from nodwyn.models.protocols.failures import Failures


def failures(provider="openai"):
    return Failures(provider, "http://models.test:8080/v1/chat/completions", "tiny")


def decode(chunks, provider="openai"):
    decoder = adapter_for(provider).decoder(failures(provider))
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
