import json
import time
from email.utils import formatdate

import pytest

from nodwyn.models.protocols.failures import MAX_QUOTE_CHARS, Advice, Failures
from tests.support.wire import failures


def refusal(status, body, headers=None, provider="openai"):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    return failures(provider).refusal(status, headers or {}, data)


def said(message, **fields):
    return {"error": {"message": message, **fields}}


@pytest.mark.parametrize(
    ("status", "body", "kind", "retryable"),
    [
        *((status, said("busy"), "server", True) for status in (408, 409, 500, 502, 503, 529)),
        (429, said("slow down"), "rate-limit", True),
        (429, [said("You exceeded your current quota, check billing")], "rate-limit", True),
        (429, said("no", type="insufficient_quota"), "quota", False),
        (429, said("no", code="credit_balance_exhausted"), "quota", False),
        (429, said("Insufficient balance or no resource package.", code="1113"), "quota", False),
        (429, said("suspended", type="exceeded_current_quota_error"), "quota", False),
        (400, {"error": "registry.ollama.ai/library/m does not support tools"}, "no-tools", False),
        (404, said("No endpoints found that support tool use."), "no-tools", False),
        (400, said("Filtered by the content management policy."), "filtered", False),
        (400, said("Invalid `signature` in `thinking` block"), "signature", False),
        (402, said("Insufficient Balance"), "quota", False),
        (401, said("who?"), "auth", False),
        (400, [said("API key not valid. Please pass a valid API key.")], "auth", False),
        (400, said("bad"), "request", False),
        (400, said("max_tokens is too large: 9. This model supports at most 8"), "request", False),
        (400, said("'max_tokens' is too large: 9. This model's context is 8"), "overflow", False),
        (400, said("Failed to call a function", code="tool_use_failed"), "slip", True),
        (500, {"error": "error parsing tool call: raw='prompt is too long'"}, "slip", True),
        (413, said("Request too large on tokens per minute"), "overflow", False),
        (429, said("Request too large for m", code="rate_limit_exceeded"), "overflow", False),
        (400, said("no", type="exceed_context_size_error"), "overflow", False),
        (400, said("no", code="context_length_exceeded"), "overflow", False),
        (500, said("image input is not supported - hint: mmproj"), "request", False),
        (500, said("Failed to parse tool call arguments as JSON"), "request", False),
        (500, {"error": "model requires more system memory (9 GiB)"}, "request", False),
    ],
)
def test_a_failure_is_retried_only_if_that_may_help(status, body, kind, retryable):
    error = refusal(status, body)
    assert (error.kind, error.retryable, error.status) == (kind, retryable, status)


@pytest.mark.parametrize(
    "wording",
    [
        "the input length exceeds the context length",
        "the prompt is longer than the context length",
        "request (760 tokens) exceeds the available context size (512 tokens)",
        "Your input exceeds the context window of this model",
        "This model's maximum context length is 8192 tokens",
        "prompt is too long: 210000 tokens > 200000 maximum",
        "Please reduce the length of the messages or completion",
        "The input token count (1196265) exceeds the maximum number of tokens allowed",
        "The number of tokens to keep is greater than the context length",
        "The input (9000 tokens) is longer than the model's context length (8192 tokens).",
        "The decoder prompt (length 9000) is longer than the maximum model length of 8192",
        "input length and `max_tokens` exceed context limit",
        "However, the model is loaded with context length of only 4096 tokens",
        "Your request exceeded model token limit: 262144",
        "Input is too long for requested model.",
        "prompt too long; exceeded max context length by 12 tokens",
        "prompt token count of 9000 exceeds the limit of 8192",
        "invalid params, context window exceeds limit",
        "Context size has been exceeded.",
        "max_tokens must be at least 1, got -412.",
        "`inputs` tokens + `max_new_tokens` must be <= 4096.",
    ],
)
def test_every_wording_of_an_overflow_is_known(wording):
    assert refusal(400, {"error": wording}).kind == "overflow"


@pytest.mark.parametrize(
    ("body", "shown"),
    [
        ({"error": "plain"}, "plain"),
        ([said("in a list")], "in a list"),
        ({"object": "error", "message": "on top"}, "on top"),
        ({"message": {"detail": [{"loc": ["body", "seed"], "msg": "Extra"}]}}, "body.seed: Extra"),
        (said("Provider error", metadata={"raw": json.dumps(said("cause"))}), "error: cause"),
        (said("Unsupported value", param="temperature"), "Unsupported value (temperature)"),
        (b"<html><title>502 Bad Gateway</title>", "a web page (502 Bad Gateway)"),
        (b"", "no reason given"),
    ],
)
def test_the_cause_is_found_in_any_shape(body, shown):
    message = str(refusal(400, body))
    assert message.startswith("models.test:8080 answered 400: ") and shown in message


def test_the_wait_is_read_from_wherever_it_is_given():
    def wait(headers, body=b""):
        return refusal(429, body, headers).retry_after

    assert wait({"Retry-After": "7"}) == 7
    assert wait({"retry-after-ms": "250", "retry-after": "7"}) == 0.25
    assert 3000 < wait({"retry-after": formatdate(time.time() + 3600, usegmt=True)}) <= 3600
    assert wait({"retry-after": formatdate(0, usegmt=True)}) == 0
    assert wait({}, [said("quota", details=[{"@type": "x"}, {"retryDelay": "12.5s"}])]) == 12.5
    assert {wait({"retry-after": odd}) for odd in ("soon", "-1", "nan", "")} == {None}


def test_a_missing_model_and_a_wrong_path_get_different_advice():
    missing = refusal(404, {"error": "model 'tiny' not found"}, provider="ollama")
    assert "`ollama pull tiny`" in str(missing)
    wrong = str(refusal(404, b"404 page not found"))
    assert "http://models.test:8080/v1/chat/completions" in wrong and "Check the url" in wrong


@pytest.mark.parametrize(
    ("status", "wording", "advice"),
    [
        (500, "tools param requires --jinja flag", "Start llama-server with --jinja"),
        (404, "No endpoints found that support image input", "Remove `vision = true`"),
        (404, "No endpoints found matching your data policy", "the account's settings"),
        (404, "No endpoints found for vendor/retired.", "Check the model's id"),
        (404, "Invalid URL (GET /v2/models)", "Check the url"),
        (500, "Unexpected endpoint or method. (GET /models)", "Check the url"),
        (500, "failed to process inputs: image: unknown format", "`vision = false`"),
        (400, "Failed to load image or audio file", "`vision = false`"),
    ],
)
def test_a_lasting_refusal_names_its_own_cure(status, wording, advice):
    error = refusal(status, said(wording))
    assert advice in str(error) and not error.retryable


def test_a_key_is_redacted_before_the_quotation_is_shortened():
    key = "k" * 40
    wording = Failures(Advice(""), "http://h/v1", redact=lambda text: text.replace(key, "[key]"))
    body = ("x" * (MAX_QUOTE_CHARS - 20) + key + "y" * 5000).encode()
    message = str(wording.refusal(400, {}, body))
    assert "kk" not in message and len(message) < MAX_QUOTE_CHARS + 50
