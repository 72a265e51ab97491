"""A small HTTP/1.1 server on loopback whose replies a test decides, byte for byte."""

import contextlib
import json
import re
import socket
import struct
import threading
import traceback
from dataclasses import dataclass, field
from urllib.parse import parse_qsl


@dataclass
class Request:
    method: str
    target: str  # The path and query, as they were sent.
    headers: dict  # Names are in lower case.
    body: bytes
    connection: int = 0  # The same number for requests that shared a connection.

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return dict(parse_qsl(self.target.partition("?")[2], keep_blank_values=True))

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode(), keep_blank_values=True))

    def json(self):
        return json.loads(self.body)

    def matches(self, pattern):
        """Searches the request line, such as "PUT /bucket/key?partNumber=1", for a regex."""
        return re.search(pattern, f"{self.method} {self.target}") is not None


@dataclass
class Reply:
    status: int = 200
    body: bytes | str | dict = b""  # A dict is sent as JSON.
    headers: dict = field(default_factory=dict)
    cut_after_bytes: int | None = None  # Drops the connection after this much of the body.


class Reset(Exception):
    """Raised by a handler to reset the connection without a reply."""


def read_head(stream):
    """Returns the first line and the headers of a message."""
    first = stream.readline().decode("latin-1").strip()
    if not first:
        raise ConnectionError("the peer closed the connection")
    headers = {}
    while line := stream.readline().decode("latin-1").strip():
        name, _, value = line.partition(":")
        headers[name.lower()] = value.strip()
    return first, headers


def read_body(stream, headers):
    """Returns the body, and leaves `headers` describing it as one piece."""
    if headers.pop("transfer-encoding", None) is None:
        size = int(headers.get("content-length", 0))
        body = stream.read(size)
        if len(body) < size:
            raise ConnectionError("the body was cut short")
        return body
    chunks = []
    while size := int(stream.readline().split(b";")[0], 16):
        chunks.append(stream.read(size + 2)[:-2])
    while stream.readline().strip():
        pass
    body = b"".join(chunks)
    headers["content-length"] = len(body)
    return body


def encode_head(first, headers):
    lines = [first, *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    return "\r\n".join(lines).encode("latin-1")


class MockServer:
    """Serves `handler(request) -> Reply` for the length of a `with` block.

    `requests` records what arrived. An exception in the handler fails the block. `tls` is an
    ssl.SSLContext.
    """

    def __init__(self, handler, tls=None):
        self.handler = handler
        self.requests = []
        self._tls = tls
        self._failures = []
        self._connections = []
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.port = self._listener.getsockname()[1]
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        for each in [self._listener, *self._connections]:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        assert not self._failures, self._failures[0]

    def received(self, pattern):
        """The requests so far whose request line matches a regex."""
        return [request for request in list(self.requests) if request.matches(pattern)]

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                connection = self._listener.accept()[0]
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._connections.append(connection)
                arguments = (connection, len(self._connections))
                threading.Thread(target=self._serve, args=arguments, daemon=True).start()

    def _serve(self, connection, number):
        try:
            if self._tls:
                connection = self._tls.wrap_socket(connection, server_side=True)
            with connection.makefile("rb") as stream:
                while True:
                    self._exchange(connection, stream, number)
        except Reset:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        except OSError:
            pass
        except Exception:
            self._failures.append(traceback.format_exc())
        finally:
            connection.close()

    def _exchange(self, connection, stream, number):
        first, headers = read_head(stream)
        method, target, _ = first.split(" ")
        if headers.get("expect", "").lower() == "100-continue":
            connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        request = Request(method, target, headers, read_body(stream, headers), number)
        self.requests.append(request)

        reply = self.handler(request)
        body = json.dumps(reply.body) if isinstance(reply.body, dict) else reply.body
        body = body.encode() if isinstance(body, str) else body
        headers = {name.lower(): value for name, value in reply.headers.items()}
        if method != "HEAD" or "content-length" not in headers:
            headers["content-length"] = len(body)
        head = encode_head(f"HTTP/1.1 {reply.status} Status", headers)
        connection.sendall(head if method == "HEAD" else head + body[: reply.cut_after_bytes])
        if reply.cut_after_bytes is not None:
            raise ConnectionAbortedError
