"""All that a turn needs to know of a model. It is logged, so a rerun needs no config."""

from nodwyn.config.schema import Model
from nodwyn.log.events import Marks, Record, Usage
from nodwyn.models.catalog import Facts
from nodwyn.models.protocols.protocol import Settings
from nodwyn.window.sizing import MOST_BYTES_PER_TOKEN, marks_for

CACHE_WRITE_FACTOR = 1.25  # of the input price, at both Anthropic and OpenAI


class Profile(Record):
    provider: str
    settings: Settings
    num_ctx: int | None = None
    credential: str | None = None
    vision: bool = False
    prices: tuple[float, float, float] | None = None  # input, cached input, output
    price_cache_write: float | None = None
    high_water: int | None = None
    cuts_silently: bool = False

    @property
    def marks(self) -> Marks:
        context, cap = self.num_ctx, self.settings.max_output
        if self.cuts_silently:  # then a prompt must fit even if each byte is a token
            context, cap = (n and max(int(n / MOST_BYTES_PER_TOKEN), 8) for n in (context, cap))
        return marks_for(context, cap, self.high_water)

    def cost(self, usage: Usage) -> float | None:
        """What the server charged if it says so, else by the configured prices."""
        if usage.cost is not None or self.prices is None:
            return usage.cost
        full, read, output = self.prices
        write = self.price_cache_write
        uncached = max(usage.prompt_tokens - usage.cached_tokens - usage.cache_write_tokens, 0)
        total = uncached * full + usage.cached_tokens * read + usage.output_tokens * output
        total += usage.cache_write_tokens * (full * CACHE_WRITE_FACTOR if write is None else write)
        return round(total / 1e6, 9)


def marks_of(model: Model) -> Marks:
    """By the config alone."""
    return marks_for(model.num_ctx, model.max_output, model.high_water)


def profile_of(model: Model, facts: Facts, effort: str | None) -> Profile:
    settings = Settings(
        url=model.url,
        model=model.model,
        stream=model.stream,
        num_ctx=facts.num_ctx,
        max_output=model.max_output,
        temperature=model.temperature,
        seed=model.seed,
        keep_alive=model.keep_alive,
        effort=effort or model.effort,
        output_limit=facts.output_limit,
        thinking_modes=facts.thinking_modes,
    )
    prices = None
    if model.price_input is not None or model.price_output is not None:
        full = model.price_input or 0
        cached = full if model.price_cached_input is None else model.price_cached_input
        prices = (full, cached, model.price_output or 0)
    return Profile(
        model.provider,
        settings,
        facts.num_ctx,
        model.credential,
        facts.vision,
        prices,
        model.price_cache_write,
        model.high_water,
        facts.cuts_silently,
    )
