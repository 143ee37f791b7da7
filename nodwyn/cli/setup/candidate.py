"""A server that is being set up, and can be tried before config.toml names it."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from msgspec.structs import replace

from nodwyn.cli.setup.probe import try_model
from nodwyn.config.edit import server_at, write_control
from nodwyn.config.load import base_url
from nodwyn.config.paths import Paths
from nodwyn.config.schema import CONTROL, Config
from nodwyn.config.urls import join_host, origin_of, split_host
from nodwyn.egress import keys
from nodwyn.egress.door import Door
from nodwyn.egress.origin import dest_of
from nodwyn.errors import UsageError
from nodwyn.models.catalog import Catalog, Offered, Status
from nodwyn.models.protocols.addresses import native_endpoint

HOSTED = {"openrouter": "https://openrouter.ai/api/v1", "openai": "https://api.openai.com/v1"}
OLLAMA_PORT = 11434


def ollama_address() -> str:
    """As Ollama reads OLLAMA_HOST: its own port is the default only when no scheme is written."""
    given = os.environ.get("OLLAMA_HOST", "").strip().strip("\"'")
    try:
        if "://" in given:
            return base_url(given)
        dest, slash, path = given.partition("/")
        is_port_alone = not dest or (dest.startswith(":") and dest.count(":") == 1)
        host, port = split_host(f"localhost{dest}" if is_port_alone else dest)
        return base_url(f"http://{join_host(host, port or OLLAMA_PORT)}{slash}{path}")
    except UsageError as error:
        raise UsageError(f"OLLAMA_HOST: {error}") from None


def typed_address(text: str) -> str:
    """An address without a scheme is HTTPS, unless it is this computer's."""
    if "://" not in text:
        is_local = origin_of(base_url(f"http://{text}")).is_loopback
        text = f"{'http' if is_local else 'https'}://{text}"
    return base_url(text)


class Candidate:
    def __init__(self, paths: Paths, provider: str, url: str) -> None:
        self.paths = paths
        self.server = server_at(paths, provider, url)

    @property
    def key_class(self) -> str:
        return keys.class_for(self.paths, self.server, adopt=self.server.url in HOSTED.values())

    async def store_key(self, value: str) -> None:
        server = replace(self.server, credential=self.key_class)
        self.name_key(await keys.save_server_key(self.paths, server, value))

    def name_key(self, credential: str) -> None:
        self.server = replace(self.server, credential=credential)

    def bind_key(self) -> None:
        """For a key that is already in the environment or the keychain."""
        keys.require_private_channel(self.server.url)
        self.name_key(credential := self.key_class)
        url = self.server.url
        if any(keys.why_unbound(self.paths, credential, url, how) for how in ("POST", "GET")):
            keys.bind(self.paths, credential, dest_of(url))

    async def offered(self) -> Offered:
        async with self._door() as door:
            return await Catalog(door).offered(self.server)

    async def prefer_ollama(self) -> None:
        """Ollama is used through its own API where it is found, since its /v1 cuts long prompts."""
        url, origin = self.server.url, origin_of(self.server.url)
        if self.server.provider == "ollama" or url in HOSTED.values():
            return
        native = server_at(self.paths, "ollama", native_endpoint(url, ""))
        native = replace(native, credential=self.server.credential or native.credential)
        async with self._door() as door:
            catalog = Catalog(door)
            is_likely = url == str(origin) or origin.port == OLLAMA_PORT
            if not (is_likely or await catalog.is_ollama(self.server)):
                return
            if not (await catalog.offered(native)).error:
                self.server = native

    async def try_model(self, model_id: str, num_ctx: int | None = None) -> Status:
        """A model is asked a question only to prove a key, or an id that is not listed."""
        model = self._config().model_on(self.server.name, model_id)
        model = replace(model, name=CONTROL, num_ctx=num_ctx)
        async with self._door() as door:
            listed = await Catalog(door).status(model)
            is_unproven = model.credential if listed.ok else listed.is_doubtful
            return await try_model(door, model, listed) if is_unproven else listed

    def save(self, model_id: str, num_ctx: int | None = None) -> None:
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

    def _config(self) -> Config:
        return Config(servers={self.server.name: self.server})

    @asynccontextmanager
    async def _door(self) -> AsyncIterator[Door]:
        door = Door(self.paths, self._config)
        try:
            yield door
        finally:
            await door.aclose()
