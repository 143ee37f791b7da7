"""What set-up finds out by itself: a server's protocol, and a model's size, prices and sight.

The server's own list comes first. The rest is from genai-prices, whose table is part of the
package: nothing is fetched, and only set-up ever imports it.
"""

from datetime import UTC, datetime
from typing import Any

import trio
from msgspec.structs import replace

from nodwyn.config.load import MIN_CONTEXT
from nodwyn.config.presets import ANY_SERVER, OLLAMA, OLLAMA_PORT, Preset, hosted_at
from nodwyn.config.schema import Server
from nodwyn.config.urls import origin_of
from nodwyn.models.catalog import Catalog
from nodwyn.models.protocols.addresses import native_endpoint
from nodwyn.models.protocols.listings import OfferedModel

SHARE_OF_PRICE_STEP = 0.95  # the estimate of a request's size may be a little low
LATEST_PRICE_STEP = 280_000  # a conversation is compacted before a later one in any case

_PRICES = {
    "price_input": "input_mtok",
    "price_cached_input": "cache_read_mtok",
    "price_cache_write": "cache_write_mtok",
    "price_output": "output_mtok",
}


async def as_ollama(catalog: Catalog, server: Server) -> Server | None:
    """The server on Ollama's own API, if it has that: Ollama's /v1 cuts long prompts."""
    if server.provider != ANY_SERVER or hosted_at(server.url):
        return None
    origin = origin_of(server.url)
    native = replace(server, provider=OLLAMA.provider, url=native_endpoint(server.url, ""))
    is_likely = server.url == str(origin) or origin.port == OLLAMA_PORT
    if not (is_likely or await catalog.native_provider(server) == native.provider):
        return None
    return None if (await catalog.offered(native)).error else native


async def model_defaults(
    server: Server, model_id: str, offered: list[OfferedModel], like: Preset | None = None
) -> dict[str, Any]:
    """`like` names the service that the server stands in for, if it is at another address."""
    model_id = model_id.removeprefix("models/")  # as Gemini lists them
    preset, found = like or hosted_at(server.url), dict[str, Any]()
    if url := preset.url if preset else server.url.startswith("https:") and server.url:
        found = await trio.to_thread.run_sync(_published, url, model_id)
    if found and preset and preset.sees:
        found["vision"] = True
    listed = (model for model in offered if model.id.removeprefix("models/") == model_id)
    entry = next(listed, OfferedModel(model_id))
    # A hosted model's size is fixed. A server of one's own may be started with another tomorrow,
    # so that is left to be asked in each session.
    if (found or entry.prices or entry.max_output) and (entry.num_ctx or 0) >= MIN_CONTEXT:
        found["num_ctx"] = entry.num_ctx
    if entry.prices:
        found = {key: value for key, value in found.items() if key not in _PRICES} | entry.prices
    if entry.vision is not None:
        found["vision"] = entry.vision
    return found


def _published(url: str, model_id: str) -> dict[str, Any]:
    from genai_prices.data_snapshot import get_snapshot
    from genai_prices.types import TieredPrices

    table = get_snapshot()
    try:
        vendor, model = table.find_provider_model(model_id, None, None, url)
    except LookupError:
        return {}
    found: dict[str, Any] = {}
    resold = table.find_provider("", "openrouter", None).find_model(f"{vendor.id}/{model.id}")
    if size := model.context_window or (resold and resold.context_window):
        found["num_ctx"] = size
    # Where the price follows the hour, the dearest is taken, so that a cost limit still holds.
    hours = (model.get_prices(datetime.now(UTC).replace(hour=hour)) for hour in range(24))
    for prices in hours:
        for key, theirs in _PRICES.items():
            if isinstance(price := getattr(prices, theirs), TieredPrices):
                if price.tiers and price.tiers[0].start <= LATEST_PRICE_STEP:
                    found["high_water"] = int(price.tiers[0].start * SHARE_OF_PRICE_STEP)
                price = price.base
            if price is not None:
                found[key] = max(found.get(key, 0), float(price))
    return found
