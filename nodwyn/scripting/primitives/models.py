"""Asking models, and asking about them."""

from functools import partial
from typing import Any

from nodwyn.config.schema import CONTROL
from nodwyn.egress.origin import host_of
from nodwyn.errors import ModelError, Refused
from nodwyn.interpreter.values import Record
from nodwyn.journal.journal import Journal
from nodwyn.log.events import LlmResp
from nodwyn.models.choice import ModelChoice
from nodwyn.models.options import AskOptions
from nodwyn.models.profile import Profile
from nodwyn.models.request import Asker, ModelTurn, Requester
from nodwyn.scripting.branch import Branch
from nodwyn.scripting.observation import Observation, Observes
from nodwyn.scripting.primitives.calls import describe_calls
from nodwyn.scripting.primitives.registry import Observe, primitive
from nodwyn.scripting.strategy import Strategy
from nodwyn.services import Services

_PROFILE = Observes(repeatable=True)


@primitive(acts=True)
async def model_turn(
    branch: Branch,
    strategy: Strategy,
    models: ModelChoice,
    requester: Requester,
    /,
    name: str | None = None,
    options: AskOptions | None = None,
) -> dict[str, Any]:
    """Send the current context to a model, and add its reply to that context.

    NAME is a `[models.NAME]`, or "control" (the default) for the conversation's model. Returns
    `content`, `thinking`, `tool-calls`, `done` ("stop", "tool_calls" or "length"), `model`,
    `prompt-tokens`, `output-tokens`, `cached-tokens`, `cache-write-tokens`, `cost` and `ignored`.
    A call has `id`, `name`, `args` (JSON text) and `offered`.

    Options: `(tools . #f)` or `(tools "a" "b")`; `(effort . "high")`; `(headroom . #t)` lets this
    request fill the window to its ceiling; `(fit . TOKENS)` trims this one request to that size;
    `(retry . #f)` fails at the first error.

    These go to the server: `(temperature . 0.8)`, `(seed . 3)`, `(stop "a" "b")`,
    `(max-output . 500)`, `(tool-choice . "NAME")`, which may also be "required" or "none", and
    `(schema . "JSON Schema, as text")` for the reply's content. One that the protocol lacks or the
    server refuses is left out: the user is told, and `ignored` lists its name.

    An error's kind is `overflow`, `rate-limit`, `quota`, `auth`, `request`, `server`,
    `unreachable`, `slip`, `no-tools`, `filtered`, `signature`, `config`, `key` or `egress`. It
    carries the server's `status` and `retry-after`, where there are any. A reply that a content
    filter or a full context cut off is an error, of kind `filtered` or `overflow`.
    """
    branch.writable_context("model-turn")
    await strategy.fix_prompt()
    reply = await _turn_of(branch, models, requester, name, options).ask()
    return describe_reply(branch, name or CONTROL, reply)


def describe_reply(branch: Branch, model: str, reply: LlmResp) -> dict[str, Any]:
    usage, waiting = reply.usage, branch.journal.conversation.waiting
    fields: dict[str, Any] = {
        "tool-calls": describe_calls(branch, [c for c in reply.calls if c.id in waiting]),
        "content": reply.content,
        "done": reply.done,
        "thinking": reply.thinking,
        "model": model,
        "prompt-tokens": usage.prompt_tokens,
        "output-tokens": usage.output_tokens,
        "cached-tokens": usage.cached_tokens,
        "cache-write-tokens": usage.cache_write_tokens,
        "cost": usage.cost,
        "ignored": reply.ignored,
    }
    return Record(fields)


@primitive(acts=True)
async def next_request(
    branch: Branch,
    strategy: Strategy,
    models: ModelChoice,
    requester: Requester,
    /,
    name: str | None = None,
    options: AskOptions | None = None,
) -> str:
    """The body that `model-turn` would send with these arguments. It is not sent."""
    branch.writable_context("next-request")
    await strategy.fix_prompt()
    draft = await _turn_of(branch, models, requester, name, options).draft()
    return bytes(draft.body).decode()


@primitive(observes=Observes(repeatable=True))
async def model_info(
    models: ModelChoice, observe: Observe, /, name: str | None = None
) -> dict[str, Any]:
    """A model's `name`, `model`, `provider`, `server`, `host`, `num-ctx`, `labels`, `efforts`,
    `description` and `vision`, as they are now. What is not known is #f."""
    name = name or CONTROL

    async def find_out() -> dict[str, Any]:
        model = models.named(name)
        info = {
            "name": name,
            "model": model.model,
            "provider": model.provider,
            "server": model.server,
            "host": host_of(model.url),
            "num-ctx": model.num_ctx,
            "labels": list(model.labels),
            "efforts": list(model.efforts),
            "description": model.description,
            "vision": bool(model.vision),
        }
        try:
            profile = await models.profile(name)
        except (ModelError, Refused):
            return info  # a server that is down must not hide what the config says
        return info | {"num-ctx": profile.num_ctx, "vision": profile.vision}

    return Record(await observe(dict[str, Any], find_out, name))


@primitive(observes=Observes(repeatable=True))
async def model_names(
    services: Services, models: ModelChoice, observe: Observe, /, label: str | None = None
) -> list[str]:
    """The names that `model-turn` takes, sorted; with LABEL, only of the models that carry it.
    They include "control" when the conversation has a model."""

    def find_out() -> list[str]:
        known = dict(services.config().models)
        if models.available:
            known[CONTROL] = models.named(CONTROL)
        return sorted(name for name, model in known.items() if not label or label in model.labels)

    return await observe.now(list[str], find_out, label or "")


@primitive(observes=Observes(default=lambda state: state.delegates or None))
async def delegate_models(services: Services, journal: Journal, observe: Observe, /) -> list[str]:
    """The models that the user exposed as this task's helpers, sorted."""

    def find_out() -> list[str] | None:
        configured = services.config().models
        return [name for name in journal.state.delegates if name in configured] or None

    return await observe.now(list[str] | None, find_out) or []


@primitive(acts=True)
async def context_tokens(
    branch: Branch, strategy: Strategy, models: ModelChoice, /, name: str | None = None
) -> int:
    """An estimate of the current context's next request to that model, before any trimming."""
    await strategy.fix_prompt()
    profile = await profile_for(branch, models, name or CONTROL)
    conversation = branch.journal.conversation
    return conversation.window(branch.context, profile.settings.model, profile.marks).tokens()


@primitive()
async def window_limits(branch: Branch, models: ModelChoice, /, name: str | None = None) -> Record:
    """A model's `high-water`, `low-water`, `ceiling` and `max-result-tokens`. A request over the
    high water is trimmed to the low water. The ceiling is #f when the context is unknown."""
    marks = (await profile_for(branch, models, name or CONTROL)).marks
    limits = {
        "high-water": marks.high_water,
        "low-water": marks.low_water,
        "ceiling": marks.ceiling,
        "max-result-tokens": marks.max_result_tokens,
    }
    return Record(limits)


async def profile_for(branch: Branch, models: ModelChoice, name: str) -> Profile:
    """A model's settings and size, which are logged so that a rerun needs no config."""
    observation = Observation("model", name, _PROFILE, Profile)
    return await branch.observe(observation, lambda: models.profile(name))


def _turn_of(
    branch: Branch,
    models: ModelChoice,
    requester: Requester,
    name: str | None,
    options: AskOptions | None,
) -> ModelTurn:
    name = name or CONTROL
    profile = partial(profile_for, branch, models, name)
    budget = branch.job.budget
    asker = Asker(branch.context, budget, branch.path, branch.record, branch.where, profile)
    return ModelTurn(requester, asker, name, options or AskOptions())
