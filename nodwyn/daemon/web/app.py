"""The console's routes: its files, the steps of signing in, and the relay at /ws."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import trio
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.types import ASGIApp
from starlette.websockets import WebSocket, WebSocketDisconnect

from nodwyn.daemon.connection import serve_connection
from nodwyn.daemon.hub import Hub
from nodwyn.daemon.web.access import Access, Caller
from nodwyn.daemon.web.guard import Guard
from nodwyn.errors import NodwynError, Refused, UsageError

if TYPE_CHECKING:
    from nodwyn.daemon.web.passkeys import Passkeys

FRONT_END = Path(__file__).parents[2] / "console"
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
# Limit on the body of a sign-in: it is refused.
MAX_SIGN_IN_BYTES = 64 * 1024
# Subprotocols. With LINES a frame may hold several values, which makes a long backlog quick.
ONE_VALUE, LINES = "nodwyn", "nodwyn.lines"
STATUS = {"rate-limit": 429, "usage": 400, "config": 500}


class Attempt(msgspec.Struct):
    secret: str = ""
    name: str = ""
    challenge: str = ""
    credential: dict[str, Any] = {}
    old_token: str = ""


def make_app(hub: Hub, access: Access, origins: set[str]) -> ASGIApp:
    # Read once: a task that edits nodwyn's own source cannot change the page that approves it.
    files = {
        file.relative_to(FRONT_END).as_posix(): (file.read_bytes(), MEDIA_TYPES[file.suffix])
        for file in FRONT_END.rglob("*")
        if file.suffix in MEDIA_TYPES
    }

    async def static(request: Request) -> Response:
        if found := files.get(request.path_params["path"] or "index.html"):
            return Response(found[0], media_type=found[1])
        return PlainTextResponse("Not found", 404)

    async def sign_in(request: Request) -> Response:
        if request.path_params["step"].startswith("passkey"):  # its library is slow to import
            await trio.to_thread.run_sync(import_module, f"{__package__}.passkeys")
        try:
            return JSONResponse(_take_step(access, request, await _read_attempt(request)))
        except NodwynError as error:
            return PlainTextResponse(str(error), STATUS.get(error.kind, 403))

    async def relay(socket: WebSocket) -> None:
        await _relay(hub, access, socket)

    routes = [
        WebSocketRoute("/ws", relay),
        Route("/auth/{step:path}", sign_in, methods=["POST"]),
        Route("/{path:path}", static),
    ]
    return Guard(Starlette(routes=routes), origins)


async def _read_attempt(request: Request) -> Attempt:
    body = b""
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_SIGN_IN_BYTES:
                raise UsageError(f"a sign-in is at most {MAX_SIGN_IN_BYTES} bytes")
        return msgspec.json.decode(body, type=Attempt)
    except (ValueError, RecursionError, ClientDisconnect) as error:
        raise UsageError(f"not a sign-in: {error}") from None


def _take_step(access: Access, request: Request, attempt: Attempt) -> dict[str, Any]:
    step = request.path_params["step"]
    if step == "check":  # not counted, so that others' failures never sign a browser out
        return {"signed_in": access.caller(attempt.secret) is not None}

    if step == "check-invitation":
        return {"open": access.invitations.find(attempt.secret) is not None}

    def passkeys() -> "Passkeys":
        from nodwyn.daemon.web.passkeys import Passkeys

        return Passkeys(access, request.headers["origin"])

    secret, name, challenge, credential, old_token = msgspec.structs.astuple(attempt)
    steps: dict[str, Callable[[], dict[str, Any]]] = {
        "ticket": lambda: {"token": access.use_ticket(secret)},
        "invitation": lambda: {"token": access.use_invitation(secret, name, old_token)},
        "passkey/enrol-options": lambda: passkeys().enrol_options(secret, name),
        "passkey/enrol": lambda: {"token": passkeys().enrol(secret, name, challenge, credential)},
        "passkey/options": lambda: passkeys().sign_in_options(),
        "passkey": lambda: {"token": passkeys().sign_in(challenge, credential)},
    }
    if step not in steps:
        raise Refused("no such way to sign in")
    # Behind a proxy every address is the proxy's; Host keeps its visitors apart from this computer.
    source = (request.client.host if request.client else None, request.url.hostname)
    access.count_attempt(source)
    answer = steps[step]()
    if "token" in answer:
        access.forgive_attempt(source)
    return answer


async def _relay(hub: Hub, access: Access, socket: WebSocket) -> None:
    # The subprotocol list is the one header that a page can set, and it stays out of any URL.
    offered: list[str] = socket.scope["subprotocols"]
    token = next((name[6:] for name in offered if name.startswith("token.")), "")
    protocol = next((name for name in offered if name in (ONE_VALUE, LINES)), None)
    caller = access.caller(token) if token and protocol else None

    async def receive(caller: Caller) -> bytes | None:
        message = await socket.receive()
        if message["type"] == "websocket.disconnect" or access.has_expired(token, caller):
            return None
        return message.get("bytes") or (message.get("text") or "").encode()

    async def send(frame: bytes) -> None:
        try:
            await socket.send_text(frame.decode())
        except (WebSocketDisconnect, RuntimeError) as error:
            raise trio.BrokenResourceError from error

    async def serve(caller: Caller, scope: trio.CancelScope) -> None:
        await socket.accept(protocol)
        await serve_connection(
            hub,
            caller.via,
            partial(receive, caller),
            send,
            joined=protocol == LINES,
            device=caller.device,
        )
        scope.cancel()

    if caller:
        with access.connection(caller):
            async with trio.open_nursery() as nursery:
                nursery.start_soon(serve, caller, nursery.cancel_scope)
                await access.wait_for_expiry(token, caller)
                nursery.cancel_scope.cancel()
    with suppress(WebSocketDisconnect, RuntimeError):
        await socket.close()
