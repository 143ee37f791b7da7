"""Servers' errors, in their many shapes, to ModelErrors that say what to do."""

import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct

from nodwyn.errors import ModelError
from nodwyn.models.protocols.values import amount, dig, listed, parse
from nodwyn.text import printable, well_formed

# Limit on a server's words in an error: they are shortened.
MAX_QUOTE_CHARS = 600
MAX_ERROR_DEPTH = 6
LONG_WAIT_SECONDS = 60  # an error mentions a longer one

# Patterns are compiled on first use: most runs meet no error.
_OVERFLOW = (
    r"context.(length|window|size).(has been )?exceed|exceed_context_size"
    r"|maximum (context|prompt|model) length|(prompt|input) (is )?too long"
    r"|(exceeds?|longer than|greater than) (the )?([\w']+ )?context|context length (is|of) only"
    r"|reduce the length of the messages|(input|prompt) token count.{0,40}exceeds"
    r"|model token limit|prompt exceeds max length|range of input length|request.too.large"
    # These take the prompt off the window, and complain of what is left for the reply.
    r"|max_(new_|completion_)?tokens.? (must be at least 1, got -[0-9]"
    r"|is too large(?!.{0,60}supports at most))"
    r"|inputs. tokens \+ .max_new_tokens|too many (input |prompt )?tokens(?!.{0,40}(wait|per ))"
    r"|(input|prompt) length.{0,40}exceeds|exceeds the (maximum|max) (allowed )?(input|sequence)"
)
_NO_CREDIT = (
    r"insufficient.(quota|balance|credits)|credit_balance_exhausted|credit balance is too low"
    r"|billing_error|exceeded_current_quota|billing_hard_limit"
    r"|specified (workspace )?api usage limit|余额不足"
)
_NO_TOOLS = (
    r"support (tools|tool use|tool.calling|function.calling)"
    r"|requires --jinja|enable-auto-tool-choice"
    r"|(tool use|tool.calling|function.calling) is (not (supported|enabled)|unsupported)"
    r"|(unsupported|unknown|unrecognized) (parameter|request argument supplied): .?tools(?![\w.[])"
)
_BAD_REASONING = (
    r"(invalid|corrupted)\W+(\w+ )?signature|signature.{0,40}(invalid|not valid|field required)"
    r"|invalid_encrypted_content|encrypted content.{0,200}could not be|different conversation"
    r"|thinking. blocks.{0,80}cannot be modified|in .redacted_thinking. block"
    r"|provided without its required|item with id .rs_"
)
_FILTERED = r"content.(filter|policy|management policy)|bio_policy|policy_violation|usage policy"
_SLIP = r"error parsing tool call|tool_use_failed|output_parse_failed|failed to parse input at"
_BAD_KEY = r"invalid_api_key|api_key_invalid|api key not valid|authentication_error"
# Faults that no retry fixes, whatever status they come with.
_LASTING = {
    r"image input is not supported|support image input": (
        "Remove `vision = true` from the model's settings."
    ),
    r"failed to load image|image: unknown format|unsupported.image|(invalid|not process).image": (
        "It cannot read an attached image. To go on without images, set `vision = false` for it."
    ),
    r"no endpoints found matching": "Choose another model, or change the account's settings.",
    r"requires more system memory": "Lower the model's num_ctx, or choose a smaller model.",
    r"failed to parse tool call arguments": "",
}
_REMEDIES = {
    r"requires --jinja": "Start llama-server with --jinja.",
    r"enable-auto-tool-choice": "Start vLLM with --enable-auto-tool-choice and a tool parser.",
    r"fewer max_tokens": "Add credit to the account, or set a lower max_output for the model.",
    r"anthropic-workspace-id": "Use a key that belongs to one workspace.",
}
_ADVICE = {
    "overflow": "Use /compact, or correct the model's num_ctx.",
    "quota": "Add credit to the account, or choose another model.",
    "auth": (
        "The server needs a good key. Enter one under Settings > Servers in the console; in a "
        "terminal, see `nodwyn keys list` and the model's `credential`."
    ),
}
_STATUS_BY_TYPE = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "overloaded_error": 529,
    "server_is_overloaded": 503,
}


class Advice(Struct, frozen=True):
    """What one protocol's users are told."""

    address: str  # how its url is written
    missing_model: str = "Check the model's id; `nodwyn models` shows which ones answer."
    lasting: dict[str, str] = {}  # by the pattern of a refusal that no retry fixes


class Failures:
    """Words the errors of one request. The server's text is redacted before it is shortened."""

    def __init__(
        self, advice: Advice, url: str, model: str = "", redact: Callable[[str], str] = str
    ) -> None:
        self._advice, self._url, self._model, self._redact = advice, url, model, redact

    def error(self, what: str, *, kind: str = "server", retryable: bool = False) -> ModelError:
        return ModelError(f"{self._host()} {what}", kind=kind, retryable=retryable)

    def refusal(self, status: int, headers: Mapping[str, str], body: bytes) -> ModelError:
        """A response whose status is not a success."""
        try:
            document = parse(body)
        except ValueError:
            document = _page_text(body)
        lowered = {name.lower(): value for name, value in headers.items()}
        error = self._classify(f"answered {status}", status, document, _wait_in(lowered))
        if lowered.get("x-should-retry") in ("true", "false"):
            error.retryable = lowered["x-should-retry"] == "true"
        return error

    def reported(self, error: Any) -> ModelError:
        """An error inside a 200 response. Its own code stands in for the status."""
        codes = [int(code) for code in _codes(error) if re.fullmatch("[45][0-9][0-9]", code)]
        named = [_STATUS_BY_TYPE[code] for code in _codes(error) if code in _STATUS_BY_TYPE]
        return self._classify("reported an error", [*codes, *named, 500][0], error, None)

    def nonsense(self, sample: bytes, *, midway: bool = False) -> ModelError:
        """Bytes that are no reply. At the very start, they point to a wrong address."""
        said = self._quote(_page_text(sample))
        if midway:
            return self.error(f"sent something unreadable: {said}", retryable=True)
        what = f"did not answer as a model server would: {said} {self._check_address()}"
        return self.error(what, kind="request")

    def _classify(self, lead: str, status: int, document: Any, wait: float | None) -> ModelError:
        said = _message(document)
        evidence = " ".join([*_codes(document), said]).lower()
        kind, retryable = _kind(status, evidence)
        advice = _ADVICE.get(kind, "")
        advice = next((fix for sign, fix in _REMEDIES.items() if sign in evidence), advice)
        for pattern, fix in (_LASTING | self._advice.lasting).items():
            if re.search(pattern, evidence):
                kind, retryable, advice = "request", False, fix
        if "unexpected endpoint" in evidence:  # LM Studio's 404, which has the status 200
            kind, retryable, advice = "request", False, self._check_address()
        elif "model_not_found" in evidence:
            advice = self._check_model()
        elif kind == "request" and status in (404, 405) and not advice:
            is_model = re.search(r"(?<!/)model|no endpoints found", evidence)
            advice = self._check_model() if is_model else self._check_address()
        wait = _wait_in_details(document) if wait is None else wait
        if retryable and wait and wait > LONG_WAIT_SECONDS:
            advice = f"It asks for a wait of {_duration(wait)}."
        complaint = self._quote(said or "no reason given")
        return ModelError(
            f"{self._host()} {lead}: {complaint} {advice}".rstrip(),
            kind=kind,
            retryable=retryable,
            retry_after=wait,
            status=status,
            complaint=complaint,
        )

    def _quote(self, text: str) -> str:
        text = printable(" ".join(self._redact(well_formed(text)).split())[: MAX_QUOTE_CHARS + 1])
        if len(text) > MAX_QUOTE_CHARS:
            return text[:MAX_QUOTE_CHARS] + "…"
        return text if text.endswith((".", "!", "?")) else text + "."

    def _host(self) -> str:
        return urlsplit(self._url).netloc

    def _check_model(self) -> str:
        return self._advice.missing_model.format(model=self._model or "MODEL")

    def _check_address(self) -> str:
        return f"The request went to {self._url}. Check the url: {self._advice.address}."


def _kind(status: int, evidence: str) -> tuple[str, bool]:
    """The kind of failure, and whether the same request may succeed later."""
    if re.search(_SLIP, evidence):  # first, since these quote what the model wrote
        return "slip", True
    if status == 402 or re.search(_NO_CREDIT, evidence):
        return "quota", False
    if status == 413 or re.search(_OVERFLOW, evidence):
        return "overflow", False
    if status in (401, 403) or re.search(_BAD_KEY, evidence):
        return "auth", False
    if status == 429 or "rate_limit" in evidence:
        return "rate-limit", True
    for kind, pattern in (
        ("no-tools", _NO_TOOLS),
        ("signature", _BAD_REASONING),
        ("filtered", _FILTERED),
    ):
        if re.search(pattern, evidence):
            return kind, False
    if status in (408, 409) or (status >= 500 and status != 501):
        return "server", True
    return "request", False


def _layers(document: Any) -> list[dict[str, Any]]:
    """The error's objects, outermost first."""
    layers: list[dict[str, Any]] = []
    for _ in range(MAX_ERROR_DEPTH):
        document = document[0] if isinstance(document, list) and document else document
        if isinstance(document, dict):
            layers.append(document)
        document = dig(document, "error")
    return layers


def _codes(document: Any) -> list[str]:
    keys = ("code", "status_code", "status", "type")
    found = [layer.get(key) for layer in _layers(document) for key in keys]
    return [str(code) for code in found if isinstance(code, str | int)]


def _message(value: Any, depth: int = 0) -> str:
    if depth > MAX_ERROR_DEPTH:
        return ""
    if isinstance(value, str):
        with suppress(ValueError):  # a gateway passes on the upstream body as text
            if value.lstrip().startswith(("{", "[")):
                return _message(parse(value.encode(errors="replace")), depth + 1) or value
        return value
    if isinstance(value, list):
        return "; ".join(filter(None, (_message(item, depth + 1) for item in value)))
    if not isinstance(value, dict):
        return ""
    place = ".".join(str(step) for step in listed(value.get("loc")) if isinstance(step, str | int))
    parts = [place, *map(value.get, ("error", "message", "msg", "detail"))]
    parts.append(dig(value, "metadata", "raw"))
    said = ": ".join(dict.fromkeys(filter(None, (_message(part, depth + 1) for part in parts))))
    param = value.get("param")
    if isinstance(param, str) and param not in said:
        said += f" ({param})"
    return said or " ".join(_codes(value))


def _page_text(body: bytes) -> str:
    text = body.decode(errors="replace").strip()
    if not text.startswith("<"):
        return text
    title = re.search(r"<title>([^<]*)<", text, re.IGNORECASE)
    return f"a web page ({title[1].strip()})" if title else "a web page"


def _seconds(text: Any) -> float | None:
    try:
        return amount(float(text))
    except (TypeError, ValueError):
        return None


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.3g} s"


def _wait_in(headers: Mapping[str, str]) -> float | None:
    from email.utils import mktime_tz, parsedate_tz

    if (milliseconds := _seconds(headers.get("retry-after-ms"))) is not None:
        return milliseconds / 1000
    after = headers.get("retry-after", "")
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(after):
            return max(0.0, mktime_tz(date) - time.time())
    return _seconds(after)


def _wait_in_details(document: Any) -> float | None:
    for layer in _layers(document):
        for detail in listed(layer.get("details")):
            if isinstance(delay := dig(detail, "retryDelay"), str):
                return _seconds(delay.removesuffix("s"))
    return None
