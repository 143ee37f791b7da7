"""A server that is being set up, and can be tried before config.toml names it."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio
from msgspec.structs import replace

from nodwyn.config.edit import server_at, write_control
from nodwyn.config.load import base_url
from nodwyn.config.paths import Paths
from nodwyn.config.schema import Config, Model
from nodwyn.config.urls import join_host, origin_of, split_host
from nodwyn.egress import keys
from nodwyn.egress.door import Door
from nodwyn.egress.origin import dest_of
from nodwyn.errors import NodwynError, UsageError
from nodwyn.providers.adapter import Settings, adapter_for
from nodwyn.session.catalog import Catalog, Offered, Status
from nodwyn.session.exchange import exchange
from nodwyn.window.messages import UserMessage

HOSTED = {"openrouter": "https://openrouter.ai/api/v1", "openai": "https://api.openai.com/v1"}
OLLAMA_PORT = 11434
TRIAL_SECONDS = 60


def ollama_address() -> str:
    """As Ollama reads OLLAMA_HOST: its own port is the default only when no scheme is written."""
    given = os.environ.get("OLLAMA_HOST", "").strip().strip("\"'")
    try:
        if "://" in given:
            url = base_url(given)
        else:
            dest, slash, path = given.partition("/")
            is_port_alone = not dest or (dest.startswith(":") and dest.count(":") == 1)
            host, port = split_host(f"localhost{dest}" if is_port_alone else dest)
            url = base_url(f"http://{join_host(host, port or OLLAMA_PORT)}{slash}{path}")
    except UsageError as error:
        raise UsageError(f"OLLAMA_HOST: {error}") from None
    # A server that listens on every address is reached on this computer.
    return url.replace("//0.0.0.0", "//127.0.0.1", 1).replace("//[::]", "//[::1]", 1)


def typed_address(text: str) -> str:
    """An address without a scheme is HTTPS, unless it is this computer's."""
    if "://" not in text:
        text = f"{'http' if origin_of(f'http://{text}').is_loopback else 'https'}://{text}"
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

    async def try_model(self, model_id: str) -> Status:
        """A list of models may be public or partial, so only a question proves a key or an id."""
        model = self._config().model_on(self.server.name, model_id)
        async with self._door() as door:
            listed = await Catalog(door).status(model)
            if model.provider == "ollama" or (listed.ok and not model.credential):
                return listed
            with trio.move_on_after(TRIAL_SECONDS):
                try:
                    await _greet(door, model)
                except NodwynError as error:
                    return Status(False, str(error))
                return Status(True, "it answers")
            return Status(False, f"no answer within {TRIAL_SECONDS} seconds")

    def save(self, model_id: str, **fields: int) -> None:
        server = self.server
        write_control(
            self.paths,
            provider=server.provider,
            url=server.url,
            model=model_id,
            credential=server.credential,
            **fields,  # type: ignore[arg-type]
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


async def at_address(paths: Paths, url: str) -> Candidate:
    """Ollama is used through its own API where it is found, since its /v1 cuts long prompts."""
    if url == str(origin_of(url)) or origin_of(url).port == OLLAMA_PORT:
        native = Candidate(paths, "ollama", url.removesuffix("/v1"))
        if not (await native.offered()).error:
            return native
    return Candidate(paths, "openai", url)


async def _greet(door: Door, model: Model) -> None:
    adapter = adapter_for(model.provider)
    shape = adapter.shape(Settings(url=model.url, model=model.model, stream=False))
    greeting = adapter.message(shape, UserMessage("Reply with one word: ready"))
    body = adapter.head(shape, "", []) + greeting + b"]}"
    await exchange(door, shape, body, model.credential, lambda check: None, lambda *live: None)
