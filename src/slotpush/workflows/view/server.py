"""The page's web server. On a thread of its own, it hears Stop while the arm holds the main one."""

import asyncio
import json
import secrets
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from queue import Empty, Queue
from typing import Any, NamedTuple

from aiohttp import WSMsgType, web
from pydantic import ValidationError
from yarl import URL

from slotpush.core.errors import SlotpushError, require
from slotpush.workflows.view.orders import MOVES, ORDERS, Order

PAGE = Path(__file__).with_name("page")
POLL = 0.03  # s between two looks for a new state to send
BEAT = 0.25  # s between two messages, at the most. The page answers each
SILENCE = 1.5  # s without an answer, after which a page loses its press
MAX_WAITING = 16  # orders
MAX_ORDER = 8192  # bytes
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Press(NamedTuple):
    """An order that moves the arm."""

    kind: str
    cancel: threading.Event
    page: object


class Exchange:
    """All that the server's thread and the main one share."""

    def __init__(self) -> None:
        self.state = "{}"  # JSON. Only the newest is kept, so a slow page piles nothing up
        self._orders: Queue[Order | Press] = Queue(MAX_WAITING)
        self._press: Press | None = None

    def publish(self, state: dict[str, Any]) -> None:
        self.state = json.dumps(state, allow_nan=False)

    def next_order(self, timeout: float) -> Order | Press | None:
        with suppress(Empty):
            return self._orders.get(timeout=timeout)
        return None

    def finish_press(self) -> None:
        self._press = None

    def hear(self, order: Order, page: object) -> None:
        """While one press waits or runs, nothing but Stop counts."""
        if order.kind == "stop":
            self.cancel()
        elif order.kind != "alive" and self._press is None and not self._orders.full():
            if order.kind in MOVES:
                self._press = Press(order.kind, threading.Event(), page)
            self._orders.put(self._press or order)

    def cancel(self, page: object = None) -> None:
        """Any press, or only one that this page made."""
        if (press := self._press) and (page is None or page is press.page):
            press.cancel.set()


@contextmanager
def serve(exchange: Exchange, host: str, port: int) -> Iterator[str]:
    """Yields the page's address. It holds a secret, without which nothing is shown or obeyed."""
    require(host.strip(), "--host is empty. Give 127.0.0.1, or this computer's address on your network.")
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, OverflowError) as error:
        raise SlotpushError(
            f"The page cannot listen on {host}: {error}. Choose another --host or --port."
        ) from error
    secret, loop, leaving = secrets.token_urlsafe(16), asyncio.new_event_loop(), asyncio.Event()
    app = web.Application()
    app.router.add_get("/socket", partial(_talk, exchange, secret))
    app.router.add_get("/", _file(PAGE / "index.html"))
    app.router.add_routes([web.get(f"/{path.name}", _file(path)) for path in PAGE.iterdir()])

    async def run() -> None:
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        await web.SockSite(runner, listener).start()
        await leaving.wait()
        await runner.cleanup()

    thread = threading.Thread(target=loop.run_until_complete, args=(run(),), name="page", daemon=True)
    thread.start()
    try:
        name = socket.gethostname() if host in ("0.0.0.0", "::") else host
        yield str(
            URL.build(scheme="http", host=name, port=listener.getsockname()[1], path="/", fragment=secret)
        )
    finally:
        loop.call_soon_threadsafe(leaving.set)
        thread.join()
        loop.close()


def _file(path: Path) -> Callable[[web.Request], Awaitable[web.Response]]:
    kind = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}[path.suffix]

    async def handle(_: web.Request) -> web.Response:
        return web.Response(body=path.read_bytes(), content_type=kind, charset="utf-8", headers=HEADERS)

    return handle


async def _talk(exchange: Exchange, secret: str, request: web.Request) -> web.WebSocketResponse:
    """A browser lets any site open a WebSocket, so both the origin and the secret are checked."""
    same_origin = request.headers.get("Origin", "").partition("://")[2] == request.host
    if not (same_origin and secrets.compare_digest(request.query.get("key", "").encode(), secret.encode())):
        raise web.HTTPForbidden
    page = web.WebSocketResponse(max_msg_size=MAX_ORDER, compress=False)
    await page.prepare(request)
    sender = asyncio.create_task(_send(exchange, page))
    try:
        with suppress(ValidationError):
            await _listen(exchange, page)
    finally:
        exchange.cancel(page)
        sender.cancel()
    return page


async def _listen(exchange: Exchange, page: web.WebSocketResponse) -> None:
    while True:
        try:
            message = await page.receive(SILENCE)
        except asyncio.TimeoutError:
            exchange.cancel(page)
            continue
        if message.type != WSMsgType.TEXT:
            return
        exchange.hear(ORDERS.validate_json(message.data), page)


async def _send(exchange: Exchange, page: web.WebSocketResponse) -> None:
    sent, quiet = None, 0.0
    with suppress(ConnectionError):
        while True:
            state, quiet = exchange.state, quiet + POLL
            if state is not sent or quiet >= BEAT:
                await page.send_str("{}" if state is sent else state)
                sent, quiet = state, 0.0
            await asyncio.sleep(POLL)
