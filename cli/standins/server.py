"""What every stand-in shares: routing, a record of its traffic, and failures on demand."""

import json
import re
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: Message
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)


@dataclass
class Reply:
    """`json` is sent as JSON; otherwise `chunks` are sent one by one, as they are produced."""

    status: int = 200
    json: Any = None
    headers: dict[str, str] = field(default_factory=dict)
    chunks: Iterable[bytes] = ()


# Given the request and a function that serves it normally, gives the reply, or None to hang up.
Interference = Callable[[Request, Callable[[], Reply]], Reply | None]


@dataclass
class _Fault:
    method: str
    path: str
    act: Interference
    times: int | None
    when: Callable[[Request], bool]


class StandIn:
    """An HTTP server on a free loopback port, for use in a `with` block. Paths are regular expressions."""

    def __init__(self) -> None:
        self.exchanges: list[tuple[Request, Reply]] = []
        self._routes: list[tuple[str, str, Callable[..., Reply]]] = []
        self._faults: list[_Fault] = []
        self._fault_lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler_for(self._answer))
        self._server.socket.listen(128)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def route(self, method: str, path: str, handler: Callable[..., Reply]) -> None:
        """The handler gets the request, then the path's groups."""
        self._routes.append((method, path, handler))

    def serve(self, request: Request) -> Reply:
        for method, path, handler in self._routes:
            if method == request.method and (match := re.fullmatch(path, request.path)):
                return handler(request, *match.groups())
        return Reply(404, {"message": f"The stand-in has no route for {request.method} {request.path}"})

    def interfere(
        self,
        method: str,
        path: str,
        act: Interference,
        *,
        times: int | None = None,
        when: Callable[[Request], bool] = lambda request: True,
    ) -> None:
        """Hand matching requests to `act`: the next `times` of them, or all."""
        self._faults.append(_Fault(method, path, act, times, when))

    def refuse(self, method: str, path: str, reply: Reply, *, times: int | None = None) -> None:
        self.interfere(method, path, lambda request, serve: reply, times=times)

    def behave(self) -> None:
        self._faults.clear()

    def _answer(self, request: Request) -> Reply | None:
        def serve() -> Reply:
            reply = self.serve(request)
            self.exchanges.append((request, reply))
            return reply

        fault = self._take_fault(request)
        return fault.act(request, serve) if fault else serve()

    def _take_fault(self, request: Request) -> _Fault | None:
        with self._fault_lock:
            for fault in self._faults:
                matches = fault.method == request.method and re.fullmatch(fault.path, request.path)
                if matches and fault.times != 0 and fault.when(request):
                    if fault.times is not None:
                        fault.times -= 1
                    return fault
        return None


def is_local(url: str) -> bool:
    """A stand-in sends its webhooks only to this machine."""
    return urlsplit(url).hostname in ("127.0.0.1", "localhost")


def lose_reply(request: Request, serve: Callable[[], Reply]) -> None:
    """For `interfere`: the request takes effect, and the client gets no reply."""
    serve()


def _handler_for(answer: Callable[[Request], Reply | None]) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        def respond(self) -> None:
            url = urlsplit(self.path)
            query = dict(parse_qsl(url.query))
            reply = answer(Request(self.command, unquote(url.path), query, self.headers, self.read_body()))
            if reply is not None:
                with suppress(ConnectionError):  # the client gave up waiting
                    self.send(reply)

        def read_body(self) -> bytes:
            if self.headers["Transfer-Encoding"] != "chunked":
                return self.rfile.read(int(self.headers["Content-Length"] or 0))
            parts = []
            while size := int(self.rfile.readline(), 16):
                parts.append(self.rfile.read(size))
                self.rfile.readline()
            self.rfile.readline()
            return b"".join(parts)

        def send(self, reply: Reply) -> None:
            headers, chunks = reply.headers, reply.chunks
            if reply.json is not None:
                body = json.dumps(reply.json).encode()
                headers = {"Content-Type": "application/json", "Content-Length": str(len(body))} | headers
                chunks = [body]
            self.send_response(reply.status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            for chunk in chunks:
                self.wfile.write(chunk)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond  # noqa: N815

        def log_message(self, format: str, *args: Any) -> None:
            """Silent, since `exchanges` records each request."""

    return Handler
