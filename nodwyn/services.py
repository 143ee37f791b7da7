"""What all the sessions of one process share."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property

import trio

from nodwyn.config.load import LiveConfig
from nodwyn.config.paths import Paths
from nodwyn.egress.door import Door
from nodwyn.errors import first_cause
from nodwyn.interpreter.sources import Source, shipped_library
from nodwyn.models.catalog import Catalog


class Services:
    def __init__(self, paths: Paths, nursery: trio.Nursery, catalog: type[Catalog]) -> None:
        self.paths = paths
        self.nursery = nursery
        self.config = LiveConfig(paths)
        self.door = Door(paths, self.config)
        self.catalog = catalog(self.door)

    @cached_property
    def library(self) -> list[Source]:
        return shipped_library()


@asynccontextmanager
async def open_services(
    paths: Paths | None = None, catalog: type[Catalog] = Catalog
) -> AsyncIterator[Services]:
    try:
        async with trio.open_nursery() as nursery:
            services = Services(paths or Paths.find(), nursery, catalog)
            try:
                yield services
            finally:
                with trio.CancelScope(shield=True):
                    await services.door.aclose()
                nursery.cancel_scope.cancel()
    except BaseExceptionGroup as group:
        cause = first_cause(group)
        raise cause from cause.__cause__
