"""A server that is being set up, and can be tried before config.toml names it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from msgspec.structs import replace

from nodwyn.cli.setup.probe import try_model
from nodwyn.config.edit import fill_in, server_at, write_control
from nodwyn.config.load import base_url
from nodwyn.config.paths import Paths
from nodwyn.config.presets import Preset, hosted_at
from nodwyn.config.schema import CONTROL, Config
from nodwyn.config.urls import origin_of
from nodwyn.egress import keys
from nodwyn.egress.door import Door
from nodwyn.models.catalog import Catalog, Offered, OfferedModel, Status
from nodwyn.models.presets import as_ollama, model_defaults


def typed_address(text: str) -> str:
    """An address without a scheme is HTTPS, unless it is this computer's."""
    if "://" not in text:
        is_local = origin_of(base_url(f"http://{text}")).is_loopback
        text = f"{'http' if is_local else 'https'}://{text}"
    return base_url(text)


class Candidate:
    def __init__(self, paths: Paths, provider: str, url: str, like: Preset | None = None) -> None:
        """`like` is the service that a server at another address stands in for."""
        self.paths = paths
        self.server = server_at(paths, provider, url)
        self.is_hosted = hosted_at(url) is not None
        self._like = like
        self._listed: list[OfferedModel] = []

    @property
    def key_class(self) -> str:
        return keys.class_for(self.paths, self.server, adopt=self.is_hosted)

    async def store_key(self, value: str) -> None:
        server = replace(self.server, credential=self.key_class)
        self.name_key(await keys.save_server_key(self.paths, server, value))

    def name_key(self, credential: str) -> None:
        self.server = replace(self.server, credential=credential)

    def bind_key(self) -> None:
        self.name_key(credential := self.key_class)
        keys.bind_to_server(self.paths, credential, self.server)

    async def offered(self) -> Offered:
        async with self._door() as door:
            offered = await Catalog(door).offered(self.server)
        self._listed = offered.models
        return offered

    async def prefer_ollama(self) -> None:
        async with self._door() as door:
            found = await as_ollama(Catalog(door), self.server)
        if found:
            native = server_at(self.paths, found.provider, found.url)
            self.server = replace(native, credential=found.credential or native.credential)

    async def try_model(self, model_id: str, num_ctx: int | None = None) -> Status:
        """A model is asked a question only to prove a key, or an id that is not listed."""
        if not self._listed:
            await self.offered()
        model = self._config().model_on(self.server.name, model_id)
        num_ctx = num_ctx or (await self._defaults(model_id)).get("num_ctx")
        model = replace(model, name=CONTROL, num_ctx=num_ctx)
        async with self._door() as door:
            listed = await Catalog(door).status(model)
            is_unproven = model.credential if listed.ok else listed.is_doubtful
            return await try_model(door, model, listed) if is_unproven else listed

    async def save(self, model_id: str, num_ctx: int | None = None) -> dict[str, Any]:
        """Gives the fields that were filled in."""
        server = self.server
        fields: dict[str, Any] = {"num_ctx": num_ctx} if num_ctx else {}
        write_control(
            self.paths,
            provider=server.provider,
            url=server.url,
            model=model_id,
            credential=server.credential,
            **fields,
        )
        return fill_in(self.paths, CONTROL, await self._defaults(model_id))

    async def _defaults(self, model_id: str) -> dict[str, Any]:
        return await model_defaults(self.server, model_id, self._listed, self._like)

    def _config(self) -> Config:
        return Config(servers={self.server.name: self.server})

    @asynccontextmanager
    async def _door(self) -> AsyncIterator[Door]:
        door = Door(self.paths, self._config)
        try:
            yield door
        finally:
            await door.aclose()
