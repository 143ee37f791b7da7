"""Asking models, and asking about them."""

from typing import Any

from nodwyn.egress.origin import host_of
from nodwyn.errors import ModelError, Refused
from nodwyn.models.choice import CONTROL
from nodwyn.models.request import AskOptions, Question
from nodwyn.scripting.branch import Branch
from nodwyn.scripting.primitives.calls import describe_calls
from nodwyn.scripting.primitives.registry import primitive


@primitive(acts=True)
async def model_turn(
    branch: Branch, name: str | None = None, options: AskOptions | None = None
) -> dict[str, Any]:
    """Send the current context to a model, and add its reply to that context.

    NAME is a `[models.NAME]`, or "control" (the default) for the conversation's model. Returns
    `content`, `thinking`, `tool-calls`, `done` ("stop", "tool_calls" or "length"), `model`,
    `prompt-tokens`, `output-tokens`, `cached-tokens` and `cost`. A call has `id`, `name`, `args`
    (JSON text) and `offered`.

    Options: `(tools . #f)` or `(tools "a" "b")`; `(effort . "high")`; `(headroom . #t)` lets this
    request fill the window to its ceiling; `(fit . TOKENS)` trims this one request to that size;
    `(retry . #f)` fails at the first error.

    An error's kind is `overflow`, `rate-limit`, `quota`, `auth`, `request`, `server`,
    `unreachable`, `slip`, `config`, `key` or `egress`.
    """
    reply = await (await _question(branch, "model-turn", name, options)).ask()
    usage = reply.usage
    return {
        "tool-calls": describe_calls(branch, reply.calls),
        "content": reply.content,
        "done": reply.done,
        "thinking": reply.thinking,
        "model": name or CONTROL,
        "prompt-tokens": usage.prompt_tokens,
        "output-tokens": usage.output_tokens,
        "cached-tokens": usage.cached_tokens,
        "cost": usage.cost,
    }


@primitive(acts=True)
async def next_request(
    branch: Branch, name: str | None = None, options: AskOptions | None = None
) -> str:
    """The body that `model-turn` would send with these arguments. It is not sent."""
    _, body = (await _question(branch, "next-request", name, options)).draft()
    return bytes(body).decode()


@primitive()
async def model_info(branch: Branch, name: str | None = None) -> dict[str, Any]:
    """A model's `name`, `model`, `provider`, `server`, `host`, `num-ctx`, `labels`, `efforts`,
    `description` and `vision`, as they are now. What is not known is #f."""
    name = name or CONTROL

    async def look() -> dict[str, Any]:
        model = branch.parts.models.named(name)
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
            profile = await branch.parts.models.profile(name)
        except (ModelError, Refused):
            return info  # a server that is down must not hide what the config says
        return info | {"num-ctx": profile.num_ctx, "vision": profile.vision}

    return await branch.observe(f"model-info {name}", dict[str, Any], look)


@primitive()
async def model_names(branch: Branch, label: str | None = None) -> list[str]:
    """The names that `model-turn` takes, sorted; with LABEL, only of the models that carry it.
    They include "control" when the conversation has a model."""

    def look() -> list[str]:
        models = dict(branch.parts.services.config().models)
        if branch.parts.models.available:
            models[CONTROL] = branch.parts.models.named(CONTROL)
        return sorted(name for name, model in models.items() if not label or label in model.labels)

    return await branch.glance(f"model-names {label or ''}".strip(), list[str], look)


@primitive()
async def delegate_models(branch: Branch) -> list[str]:
    """The models that the user exposed as this task's helpers, sorted."""

    def look() -> list[str] | None:
        configured = branch.parts.services.config().models
        return [name for name in branch.journal.state.delegates if name in configured] or None

    return await branch.glance("delegate-models", list[str] | None, look) or []


@primitive(acts=True)
async def context_tokens(branch: Branch, name: str | None = None) -> int:
    """An estimate of the current context's next request to that model, before any trimming."""
    await branch.strategy.fix_prompt()
    profile = await branch.profile(name or CONTROL)
    conversation = branch.journal.conversation
    return conversation.window(branch.context, profile.settings.model, profile.marks).tokens()


@primitive()
async def window_limits(branch: Branch, name: str | None = None) -> dict[str, int | None]:
    """A model's `high-water`, `low-water`, `ceiling` and `max-result-tokens`. A request over the
    high water is trimmed to the low water. The ceiling is #f when the context is unknown."""
    marks = (await branch.profile(name or CONTROL)).marks
    return {
        "high-water": marks.high_water,
        "low-water": marks.low_water,
        "ceiling": marks.ceiling,
        "max-result-tokens": marks.max_result_tokens,
    }


async def _question(
    branch: Branch, who: str, name: str | None, options: AskOptions | None
) -> Question:
    branch.writable_context(who)
    await branch.strategy.fix_prompt()
    name = name or CONTROL
    return Question(branch, name, await branch.profile(name), options or AskOptions())
