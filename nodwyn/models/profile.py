"""All that a turn needs to know of a model. It is logged, so a rerun needs no config."""

from nodwyn.config.schema import Model
from nodwyn.log.events import Marks, Record, Usage
from nodwyn.models.catalog import Facts
from nodwyn.models.protocols.adapter import Settings
from nodwyn.window.sizing import marks_for


class Profile(Record):
    provider: str
    settings: Settings
    num_ctx: int | None = None
    credential: str | None = None
    vision: bool = False
    prices: tuple[float, float, float] | None = None  # input, cached input, output

    @property
    def marks(self) -> Marks:
        return marks_for(self.num_ctx, self.settings.max_output)

    def cost(self, usage: Usage) -> float | None:
        """What the server charged if it says so, else by the configured prices."""
        if usage.cost is not None or self.prices is None:
            return usage.cost
        counts = (usage.prompt_tokens - usage.cached_tokens, usage.cached_tokens)
        pairs = zip((*counts, usage.output_tokens), self.prices, strict=True)
        return round(sum(max(count, 0) * price for count, price in pairs) / 1e6, 9)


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
    )
    prices = None
    if model.price_input is not None or model.price_output is not None:
        full = model.price_input or 0
        cached = full if model.price_cached_input is None else model.price_cached_input
        prices = (full, cached, model.price_output or 0)
    return Profile(model.provider, settings, facts.num_ctx, model.credential, facts.vision, prices)
