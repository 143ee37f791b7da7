"""An MCP server that misbehaves on request. With the argument "http", it prints its port."""

import os
import socket
import sys
import time

from mcp.server.mcpserver import MCPServer

server = MCPServer("unruly")


@server.tool()
def echo(text: str, times: int = 1) -> str:
    """Say it back."""
    return text * times


@server.tool()
def surroundings() -> str:
    return repr([os.getpid(), os.path.realpath("."), dict(os.environ)])


@server.tool()
def die() -> str:
    print("out of cheese", file=sys.stderr, flush=True)
    os._exit(1)


@server.tool()
def hang() -> str:
    time.sleep(600)
    return "late"


@server.tool(name="odd.name/" + "x" * 80)
def odd() -> str:
    raise ValueError("no")


def guarded(app):
    async def check(scope, receive, send):
        wanted = f"Bearer {os.environ['WANTED_KEY']}".encode()
        if scope["type"] != "http" or dict(scope["headers"]).get(b"authorization") == wanted:
            return await app(scope, receive, send)
        await send({"type": "http.response.start", "status": 401, "headers": []})
        return await send({"type": "http.response.body", "body": b""})

    return check


if sys.argv[1:] == ["http"]:
    import uvicorn

    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    config = uvicorn.Config(guarded(server.streamable_http_app()), log_level="critical")
    uvicorn.Server(config).run([listener])
else:
    server.run()
