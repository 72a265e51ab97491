"""The HTTP client: what it repeats, what it knows afterwards, TLS and proxies."""

import base64
import contextlib
import socket
import socketserver
import ssl
import threading
import time

import pytest

from support.certificate import make_certificate
from support.mock_server import MockServer, Reply, Reset, read_head
from support.storage_shell import SECRET, Failure

NO_PROXY_EXCEPTIONS = {"no_proxy": None, "NO_PROXY": None}


@pytest.fixture
def scripted(cleanup):
    """scripted(*replies) gives a server that sends them in turn. None resets the connection."""

    def start(*replies):
        remaining = iter(replies)

        def handle(_):
            reply = next(remaining)
            if reply is None:
                raise Reset
            return reply

        return cleanup(MockServer(handle))

    return start


@pytest.fixture
def shell(open_shell):
    return open_shell({})


def test_reuses_a_connection_and_sends_the_url_as_it_is(shell, scripted):
    server = scripted(Reply(body="a"), Reply(body="b"))
    targets = ["/a/../b//c%2Fd?x=%20&y", "/second"]
    assert [shell.http(server.url + target)["body"] for target in targets] == ["a", "b"]
    assert [(request.target, request.connection) for request in server.requests] == [
        (target, 1) for target in targets
    ]


def test_retries_passing_failures_and_remembers_the_doubt(shell, scripted):
    server = scripted(None, Reply(503), Reply(429), Reply(body="done"))
    assert shell.http(server.url) == {"status": 200, "body": "done", "in_doubt": True}


@pytest.mark.parametrize("status", [302, 400, 404, 409, 501])
def test_hands_other_replies_back_at_once(shell, scripted, status):
    server = scripted(Reply(status, headers={"Location": "/elsewhere"}))
    assert shell.http(server.url)["status"] == status


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_waits_as_long_as_the_server_asks(shell, scripted, form):
    dates = {
        "Date": "Wed, 31 Jan 2024 12:00:00 GMT",
        "Retry-After": "Wed, 31 Jan 2024 12:00:01 GMT",
    }
    asked = dates if form == "date" else {"Retry-After": "1"}
    server = scripted(Reply(429, headers=asked), Reply())
    started = time.monotonic()
    assert shell.http(server.url)["status"] == 200
    assert time.monotonic() - started >= 0.99


def test_a_commit_is_not_repeated_even_on_a_warm_connection(shell, scripted):
    server = scripted(Reply(), None)
    shell.http(server.url)
    with pytest.raises(Failure, match=r"^io: the connection to .* broke") as failure:
        shell.http(server.url, "POST", body="commit", at_most_once=True)
    assert failure.value.value["in_doubt"] and len(server.requests) == 2


@pytest.mark.parametrize(
    ("statuses", "in_doubt"),
    [([500], True), ([503], True), ([408], True), ([409], False), ([429, 200], False)],
)
def test_a_commit_is_repeated_only_when_it_had_no_effect(shell, scripted, statuses, in_doubt):
    server = scripted(*map(Reply, statuses))
    reply = shell.http(server.url, "POST", at_most_once=True)
    assert (reply["status"], reply["in_doubt"]) == (statuses[-1], in_doubt)


def test_a_commit_that_found_no_server_certainly_failed(shell):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{not_listening.getsockname()[1]}"
        with pytest.raises(Failure, match=rf"^io: cannot reach http://{host}/p: ") as failure:
            shell.http(f"http://me:{SECRET}@{host}/p?token={SECRET}", "POST", at_most_once=True)
    assert not failure.value.value["in_doubt"]


def test_silence_times_out_in_doubt(open_shell, cleanup):
    server = cleanup(MockServer(lambda _: time.sleep(60) or Reply()))
    with pytest.raises(Failure, match="timed out") as failure:
        open_shell({"http.request-timeout": "0.2"}).http(server.url, "POST", at_most_once=True)
    assert failure.value.value["in_doubt"]


def test_a_reply_over_the_limit_is_refused(shell, scripted):
    server = scripted(Reply(body="x" * 100), Reply(body="x" * 101))
    assert len(shell.http(server.url, max_reply_bytes=100)["body"]) == 100
    with pytest.raises(Failure, match=r"^unsupported: .*more than 100 B"):
        shell.http(server.url, max_reply_bytes=100)


@pytest.mark.parametrize(
    "headers", [{"A": f"{SECRET}\r\nB: 1"}, {"A": "1\nB: 1"}, {"A: 1\r\nB": "1"}, {"": "1"}]
)
def test_a_header_cannot_smuggle_another(shell, scripted, headers):
    server = scripted()
    with pytest.raises(Failure, match=r"^invalid"):
        shell.http(server.url, headers=headers)
    assert server.requests == []


def test_only_http_is_spoken(shell, tmp_path):
    (tmp_path / "file").write_text("private")
    with pytest.raises(Failure, match="not an http or https URL"):
        shell.http(f"file://{tmp_path}/file")


def test_credentials_that_an_error_quotes_are_blotted_out(shell, cleanup):
    server = cleanup(
        MockServer(lambda request: Reply(403, f"{request.headers} {request.target} {request.form}"))
    )
    headers = {
        "Authorization": f"Bearer {SECRET}-a",
        "X-Api-Key": f"{SECRET}-b",
        "Content-Type": "application/x-www-form-urlencoded",
    }
    url, body = f"{server.url}/?sp=read&sig={SECRET}%2Bc", f"client_secret={SECRET}%2Fd"
    quoted = shell.http(url, "POST", headers=headers, body=body)["body"]
    assert SECRET not in quoted and "sp=read" in quoted


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def tls(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate)
    return context


@pytest.fixture
def secure_server(tls, cleanup):
    return cleanup(MockServer(lambda _: Reply(body="secure"), tls))


def test_tls_is_verified_against_a_chosen_authority(open_shell, secure_server, certificate):
    with pytest.raises(Failure, match=r"not trusted: .*ssl\.cabundle") as failure:
        open_shell({}).http(secure_server.url)
    assert not failure.value.value["in_doubt"]
    trusting = open_shell({"ssl.cabundle": certificate[0]})
    with pytest.raises(Failure, match="not trusted"):
        trusting.http(f"https://localhost:{secure_server.port}")
    with pytest.raises(Failure, match=r"^invalid: .*missing\.pem"):
        open_shell({"ssl.cabundle": "missing.pem"}).http(secure_server.url)
    assert secure_server.requests == []

    assert trusting.http(secure_server.url)["body"] == "secure"
    by_variable = open_shell(
        {"s3.endpoint": secure_server.url}, env={"AWS_CA_BUNDLE": certificate[0]}
    )
    assert by_variable.read("s3://b/f") == b"secure"


def test_a_rest_catalog_is_trusted_as_pyiceberg_would(driver, tls, cleanup, certificate):
    server = cleanup(MockServer(lambda _: Reply(body={}), tls))
    env = {"REQUESTS_CA_BUNDLE": certificate[0], "AWS_CA_BUNDLE": "missing.pem"}
    assert "Connected" in driver("sinter")("connect", "--uri", server.url, env=env).stdout


def test_presents_a_client_certificate(open_shell, tls, secure_server, certificate):
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_verify_locations(certificate[0])
    trust = {"ssl.cabundle": certificate[0], "http.max-retries": "0"}
    with pytest.raises(Failure, match=r"^io"):
        open_shell(trust).http(secure_server.url)
    identity = {"ssl.client.cert": certificate[0], "ssl.client.key": certificate[1]}
    assert open_shell(trust | identity).http(secure_server.url)["body"] == "secure"


@pytest.fixture
def tunnel(secure_server, cleanup):
    """A proxy that wants a password, and leads only to `secure_server`."""

    def pump(source, target):
        with contextlib.suppress(OSError):  # Either side may hang up first.
            while data := source.recv(65536):
                target.sendall(data)

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            first, headers = read_head(self.rfile)
            proxy.asked.append(first)
            password = base64.b64encode(f"me:{SECRET}".encode()).decode()
            if headers.get("proxy-authorization") != f"Basic {password}":
                self.wfile.write(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")
                return
            with socket.create_connection(("127.0.0.1", secure_server.port)) as upstream:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                threading.Thread(target=pump, args=(self.request, upstream), daemon=True).start()
                pump(upstream, self.request)

    proxy = cleanup(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler))
    proxy.daemon_threads, proxy.asked = True, []
    threading.Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
    yield proxy
    proxy.shutdown()


def test_goes_through_a_proxy_unless_exempt(open_shell, secure_server, tunnel, certificate):
    def read(properties, **env):
        trust = {"ssl.cabundle": certificate[0], "s3.endpoint": secure_server.url}
        return open_shell(trust | properties, env=NO_PROXY_EXCEPTIONS | env).read("s3://b/f")

    address = f"http://me:{SECRET}@127.0.0.1:{tunnel.server_address[1]}"
    assert read({"s3.proxy-uri": address}) == read({}, https_proxy=address) == b"secure"
    assert read({}, https_proxy=address, no_proxy="127.0.0.1") == b"secure"
    assert tunnel.asked == [f"CONNECT 127.0.0.1:{secure_server.port} HTTP/1.1"] * 2
    with pytest.raises(Failure, match=r"^denied: .*the proxy answered 407"):
        read({"s3.proxy-uri": address.replace(SECRET, SECRET + "-wrong")})
    with pytest.raises(Failure, match="the proxy's address is wrong"):
        read({"s3.proxy-uri": address + "99999"})
