"""A web server that serves its page only to a browser on this machine."""

import contextlib
import errno
import json
import socket
import threading
import webbrowser
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from town_envs.checks import InputError
from town_envs.jit.notice import is_compiling
from town_envs.play.agents import AgentFailedError
from town_envs.system.signals import STOP_SIGNALS, is_ignored

HOST = "127.0.0.1"
MAX_REQUEST_BYTES = 4096

_PAGE = Path(__file__).with_name("page")
# `mimetypes` is not used, because it asks the system, and Windows may call a script text/plain.
_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; base-uri 'none'; frame-ancestors 'none'"),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]
_HOW_FETCHED = ("sec-fetch-mode", "sec-fetch-dest")


def answer(content: object, status: int = 200) -> Response:
    return Response(json.dumps(content), status, media_type="application/json")


def route(method: str, path: str, handler: Callable[..., Response]) -> Route:
    """Make a route whose `handler` runs in a thread.

    The handler gets the path's parameters as keyword arguments, and for POST also the JSON `body`.
    """

    async def endpoint(request: Request) -> Response:
        body = {"body": await _body(request)} if method == "POST" else {}
        return await run_in_threadpool(handler, **request.path_params, **body)

    return Route(path, endpoint, methods=[method])


def application(page: str, routes: Sequence[Route]) -> Starlette:
    shared = [
        route("GET", "/", lambda: _file(page)),
        route("GET", "/page/{name}", _file),
        route("GET", "/api/status", lambda: answer({"compiling": is_compiling()})),
    ]
    refusals: dict[Any, Callable[[Request, Any], Response | Awaitable[Response]]] = {
        ValueError: lambda _, error: answer({"error": str(error)}, 400),
        AgentFailedError: lambda _, error: answer({"error": str(error)}, 500),
        HTTPException: lambda _, error: answer({"error": error.detail}, error.status_code),
    }
    return Starlette(
        routes=[*shared, *routes],
        middleware=[Middleware(_OwnPageOnly)],
        exception_handlers=refusals,
    )


def listen(port: int) -> socket.socket:
    """Open a listening socket on `port`, or on any free port if `port` is 0."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        reason = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
        raise OSError(
            f"cannot listen on port {port}: {reason}. Choose another with --port, or any free one "
            "with --port 0"
        ) from None
    # Without this, the body of each response is sent about 40 ms after its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    return f"http://{HOST}:{listener.getsockname()[1]}/"


class _Server(uvicorn.Server):
    """A uvicorn server that does not stop on a signal that this process was told to ignore."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self._ignored = set(filter(is_ignored, STOP_SIGNALS))

    def handle_exit(self, sig: int, frame: Any) -> None:
        if sig not in self._ignored:
            super().handle_exit(sig, frame)


def web_server(app: Starlette) -> uvicorn.Server:
    return _Server(uvicorn.Config(app, log_level="warning", ws="none"))


def serve(app: Starlette, listener: socket.socket, *, open_browser: bool) -> None:
    address = address_of(listener)
    print(f"Open {address} in a browser. Ctrl+C stops the server.", flush=True)
    if open_browser:
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
    with listener, contextlib.suppress(KeyboardInterrupt):
        web_server(app).run([listener])


def _file(name: str) -> Response:
    for path in _PAGE.iterdir():
        if path.name == name and path.suffix in _TYPES:
            return FileResponse(path, media_type=_TYPES[path.suffix])
    raise HTTPException(404)


async def _body(request: Request) -> object:
    if request.headers.get("content-type", "").partition(";")[0] != "application/json":
        raise HTTPException(415, "a request must be application/json")
    content = b""
    async for chunk in request.stream():
        content += chunk
        if len(content) > MAX_REQUEST_BYTES:
            raise HTTPException(413, f"a request may have at most {MAX_REQUEST_BYTES} bytes")
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise InputError("the request is not valid JSON") from None


class _OwnPageOnly:
    """Refuses requests from other sites, and from other host names that resolve to this machine.

    Another site may link to the page itself, because loading the page neither shows nor starts a
    game.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        opening = [scope["method"], scope["path"], *map(headers.get, _HOW_FETCHED)]
        is_link = opening == ["GET", "/", "navigate", "document"]
        is_own = (
            host.partition(":")[0] in (HOST, "localhost")
            and headers.get("origin") in (None, f"http://{host}")
            and (is_link or headers.get("sec-fetch-site") in (None, "none", "same-origin"))
        )
        app = (
            self._app if is_own else answer({"error": "this server answers its own page only"}, 403)
        )
        await app(scope, receive, send_with_headers)
