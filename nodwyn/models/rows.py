"""The configured models as the clients list them, with no address's path and no key."""

from msgspec import Struct

from nodwyn.config.schema import Config, Model
from nodwyn.egress.origin import host_of
from nodwyn.models.catalog import Catalog


class ModelRow(Struct):
    name: str
    server: str | None
    provider: str
    model: str
    host: str
    num_ctx: int | None
    labels: list[str]
    efforts: list[str]
    effort: str | None
    description: str | None
    ok: bool | None = None
    detail: str = ""


async def model_rows(config: Config, catalog: Catalog, *, probe: bool = True) -> list[ModelRow]:
    """Without `probe`, no server is asked."""
    models = config.entries
    rows = list(map(_row, models))
    if probe:
        for row, status in zip(rows, await catalog.statuses(models), strict=True):
            row.ok, row.detail = status.ok, status.detail
    return rows


def _row(model: Model) -> ModelRow:
    return ModelRow(
        name=model.name,
        server=model.server,
        provider=model.provider,
        model=model.model,
        host=host_of(model.url),
        num_ctx=model.num_ctx,
        labels=list(model.labels),
        efforts=list(model.efforts),
        effort=model.effort,
        description=model.description,
    )
