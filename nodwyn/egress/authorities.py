"""The certificate authorities. They take tens of milliseconds to load, so a thread does it."""

import os
import ssl
from concurrent.futures import Future, ThreadPoolExecutor

import trio

from nodwyn.errors import ConfigError


class Authorities:
    def __init__(self) -> None:
        self._loading: Future[ssl.SSLContext] | None = None

    def start_loading(self) -> Future[ssl.SSLContext]:
        """Again only if the last attempt failed."""
        if self._loading is None or (self._loading.done() and self._loading.exception()):
            thread = ThreadPoolExecutor(1)
            self._loading = thread.submit(_load)
            thread.shutdown(wait=False)
        return self._loading

    async def context(self) -> ssl.SSLContext:
        loading = self.start_loading()
        if not loading.done():
            await trio.to_thread.run_sync(loading.exception, abandon_on_cancel=True)
        return loading.result()


def _load() -> ssl.SSLContext:
    """The system's and certifi's, or else only those that the environment names."""
    for variable in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_DIR"):
        if path := os.environ.get(variable):
            file = None if variable == "SSL_CERT_DIR" else path
            folder = os.environ.get("SSL_CERT_DIR") or None
            try:
                return ssl.create_default_context(cafile=file, capath=folder)
            except OSError:
                raise ConfigError(f"{variable} names {path}, which has no certificates") from None
    context = ssl.create_default_context()
    import certifi  # only now: the line above runs beside other work, and an import cannot

    context.load_verify_locations(certifi.where())
    return context
