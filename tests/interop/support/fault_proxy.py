"""Stands in front of an HTTP server, to count, delay and spoil requests.

    with FaultProxy(server_url) as proxy:       # Point the client at proxy.url.
        proxy.inject("^POST .*/tables/", lose_reply())
        ...
        assert len(proxy.received("^POST ")) == 1

A fault is any function (request, forward) -> Reply, where forward(request) asks the real server.
The Host header passes through, so signatures stay valid.
"""

import math
import socket
import threading
import time
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from support.mock_server import MockServer, Reply, Reset, encode_head, read_body, read_head

ALWAYS = math.inf


def answer(status, body=b"", headers=None):
    """Replies without asking the server."""
    return lambda request, forward: Reply(status, body, headers or {})


def reset():
    """Resets the connection without asking the server."""

    def fault(request, forward):
        raise Reset

    return fault


def lose_reply(status=None, body=b""):
    """Lets the request take effect, then resets the connection or answers `status`."""

    def fault(request, forward):
        forward(request)
        if status is None:
            raise Reset
        return Reply(status, body)

    return fault


def preceded_by(action):
    """Calls `action`, then lets the request through."""

    def fault(request, forward):
        action()
        return forward(request)

    return fault


def cut_reply():
    """Sends half of the server's reply."""

    def fault(request, forward):
        reply = forward(request)
        return replace(reply, cut_after_bytes=len(reply.body) // 2)

    return fault


def slow_reply(seconds):
    """Lets the request take effect, and holds the reply back."""

    def fault(request, forward):
        reply = forward(request)
        time.sleep(seconds)
        return reply

    return fault


def expire_credentials(is_valid, status, body=b""):
    """Refuses each request for which `is_valid(request)` is false. Inject it ALWAYS."""
    return lambda request, forward: forward(request) if is_valid(request) else Reply(status, body)


@dataclass
class Injection:
    pattern: str
    fault: object
    times: float
    skip: int
    hits: int = 0


class FaultProxy(MockServer):
    """`delay_s` is added to every request, and may be changed at any time."""

    def __init__(self, upstream_url, delay_s=0, tls=None):
        super().__init__(self._handle, tls)
        upstream = urlsplit(upstream_url)
        self._address = (upstream.hostname, upstream.port)
        self.delay_s = delay_s
        self._injections = []
        self._lock = threading.Lock()
        self._idle = []

    def __exit__(self, *exception):
        while self._idle:
            self._idle.pop().close()
        super().__exit__(*exception)

    def inject(self, pattern, fault, times=1, skip=0):
        """Applies `fault` to the next `times` requests that match, after letting `skip` pass.

        `pattern` is a regex for the request line. The earliest injection that applies wins. Check
        the result's `hits` to be sure that the fault happened.
        """
        injection = Injection(pattern, fault, times, skip)
        with self._lock:
            self._injections.append(injection)
        return injection

    def clear(self):
        """Forgets the injections and the requests."""
        with self._lock:
            self._injections.clear()
            self.requests.clear()

    def forward(self, request):
        try:
            stream = self._idle.pop()
        except IndexError:
            return self._ask(self._connect(), request)
        try:
            return self._ask(stream, request)
        except ConnectionError:  # The server closed the connection while it was idle.
            return self._ask(self._connect(), request)

    def _handle(self, request):
        fault = self._take_fault(request)
        if self.delay_s:
            time.sleep(self.delay_s)
        return fault(request, self.forward) if fault else self.forward(request)

    def _take_fault(self, request):
        with self._lock:
            for each in self._injections:
                if each.hits < each.times and request.matches(each.pattern):
                    if each.skip == 0:
                        each.hits += 1
                        return each.fault
                    each.skip -= 1
        return None

    def _connect(self):
        with socket.create_connection(self._address) as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return connection.makefile("rwb")  # Holds the socket open until it is closed itself.

    def _ask(self, stream, request):
        stream.write(encode_head(f"{request.method} {request.target} HTTP/1.1", request.headers))
        stream.write(request.body)
        stream.flush()
        status = 100
        while status == 100:
            first, headers = read_head(stream)
            status = int(first.split(" ")[1])

        reusable = first.startswith("HTTP/1.1") and headers.pop("connection", "") != "close"
        if request.method == "HEAD" or status in (204, 304):
            body = b""
        elif "content-length" in headers or "transfer-encoding" in headers:
            body = read_body(stream, headers)
        else:
            body, reusable = stream.read(), False
        if reusable:
            self._idle.append(stream)
        else:
            stream.close()
        return Reply(status, body, headers)
