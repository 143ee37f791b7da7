"""Tokens and cost by model, and what each host was sent."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct, field

from nodwyn.cli.render.ansi import Paint
from nodwyn.cli.render.summaries import aligned, counted, dollars, one_line
from nodwyn.config.urls import origin_of
from nodwyn.log import events as ev


class _Spent(Struct):
    requests: int = 0
    failed: int = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0
    priced: int = 0
    unpriced: int = 0

    def add(self, usage: ev.Usage) -> None:
        self.prompt_tokens += usage.prompt_tokens
        self.cached_tokens += usage.cached_tokens
        self.output_tokens += usage.output_tokens
        self.cost += usage.cost or 0
        self.priced += usage.cost is not None
        self.unpriced += usage.cost is None

    def cells(self) -> list[str]:
        counts = self.requests, self.failed, self.prompt_tokens, self.cached_tokens
        cost = dollars(self.cost) + "+" * bool(self.unpriced) if self.priced else "unknown"
        return [f"{count:,}" for count in (*counts, self.output_tokens)] + [cost]


class _Sent(Struct):
    requests: int = 0
    size: int = 0
    passed: int = 0  # every request that the door let out, a model's or not
    refused: int = 0
    contexts: Counter[str] = field(default_factory=Counter)
    keys: dict[str, None] = {}
    attachments: dict[int, str] = {}

    def lines(self) -> Iterator[str]:
        if self.requests:
            yield f"{counted(self.requests, 'model request')}, {_size(self.size)}"
            yield "from " + ", ".join(f"{name} ({n:,})" for name, n in self.contexts.items())
        if self.attachments:
            yield "attached " + ", ".join(self.attachments.values())
        if self.passed > self.requests:
            yield counted(self.passed - self.requests, "other request")
        if self.keys:
            yield "with the key " + ", ".join(self.keys)
        if self.refused:
            yield f"{counted(self.refused, 'request')} refused, and not sent"


def totals(events: Iterable[ev.Event], paint: Paint, columns: int) -> list[str]:
    ledger = _Ledger()
    for event in events:
        ledger.add(event)
    if not ledger.hosts:
        return ["Nothing was sent."]
    rows = [["Model", "requests", "failed", "tokens in", "cached", "tokens out", "cost"]]
    rows += [[one_line(model), *spent.cells()] for model, spent in ledger.models.items()]
    rows += [["all", *ledger.whole.cells()]] * (len(ledger.models) > 1)
    head, *body = aligned(rows, figures=True)
    if len(head) > columns:  # each name gets a line of its own
        head, *figures = aligned([["", *cells] for _, *cells in rows], figures=True)
        body = [f"{row[0]}\n{line}" for row, line in zip(rows[1:], figures, strict=True)]
    lines = [paint("bold", head), *body, ""] if body else []
    for host, sent in ledger.hosts.items():
        lines.append(paint("bold", f"Sent to {one_line(host)}"))
        lines += [f"  {line}" for line in sent.lines()]
    return lines


class _Ledger:
    def __init__(self) -> None:
        self.whole = _Spent()
        self.models: defaultdict[str, _Spent] = defaultdict(_Spent)
        self.hosts: defaultdict[str, _Sent] = defaultdict(_Sent)
        self._asked: dict[int, _Spent] = {}
        self._names: dict[int, str] = {}
        self._lasting: list[int] = []
        self._attached: defaultdict[int, list[ev.Attach]] = defaultdict(list)

    def add(self, event: ev.Event) -> None:
        match event:
            case ev.ContextNarrow():
                self._names[event.seq] = one_line(event.agent or "a narrowed context", 60)
                self._lasting += [event.seq] * event.lasting
            case ev.TurnEnd():  # any that is used again has become the conversation
                while self._lasting:
                    del self._names[self._lasting.pop()]
            case ev.Attach():
                self._attached[event.ctx].append(event)
            case ev.EgressCheck():
                sent = self.hosts[event.host]
                sent.passed += event.allowed
                sent.refused += not event.allowed
                if event.allowed and event.credential:
                    sent.keys[one_line(event.credential)] = None
            case ev.LlmReq():
                self._request(event)
            case ev.LlmResp():
                self._asked[event.req].add(event.usage)
                self.whole.add(event.usage)
            case ev.LlmError():
                self._asked[event.req].failed += 1
                self.whole.failed += 1
                if event.usage:  # a reply that was cut off is paid for
                    self._asked[event.req].add(event.usage)
                    self.whole.add(event.usage)

    def _request(self, request: ev.LlmReq) -> None:
        spent = self._asked[request.seq] = self.models[request.shape.model]
        spent.requests += 1
        self.whole.requests += 1
        sent = self.hosts[origin_of(request.shape.url).host_port]
        sent.requests += 1
        sent.size += request.bytes
        sent.contexts[self._names.get(request.ctx, "the conversation")] += 1
        for attached in self._attached[request.ctx]:
            if attached.seq not in request.withheld and attached.seq not in sent.attachments:
                sent.attachments[attached.seq] = one_line(attached.name)


def _size(count: int) -> str:
    return f"{count / 1e3:.1f} kB" if count < 1e6 else f"{count / 1e6:,.1f} MB"
