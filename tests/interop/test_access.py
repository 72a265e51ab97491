"""Who may call what, and the guards in front of every route."""

import contextlib
import gzip
import http.client
import re
import select
import socket
from urllib.parse import urlsplit

import pytest
import requests

from support.certificate import make_certificate
from support.server import ADMIN_TOKEN, Client, stored_bytes

ALLOWED = {
    "none": {None, "ingest", "viewer", "agent", "operator", "admin"},
    "any": {"ingest", "viewer", "agent", "operator", "admin"},
    "ingest": {"ingest", "admin"},
    "viewer": {"viewer", "agent", "operator", "admin"},
    "agent": {"agent", "operator", "admin"},
    "operator": {"operator", "admin"},
    "admin": {"admin"},
}
OPEN_PATHS = r"/(healthz|readyz|metrics|openapi\.json|auth/(options|login|link|oidc(/callback)?))"
ADMIN_ROUTES = r"\w+ /api/v1/(tokens|sessions|audit)|(?!GET)\w+ /api/v1/(engines|lakehouses)"
CHANGE_NO_LAKE = {"sign_out", "preview_policies"}
HOLD = {"tables": "db.*", "reason": "a test"}


def browser_of(server, token):
    """A client that has a cookie, and the header that its changes need."""
    browser = Client(server.url)
    return browser, {"X-CSRF-Token": browser.post("/auth/login", {"token": token})["csrf_token"]}


@pytest.fixture
def routes(driver):
    return [tuple(line.split()) for line in driver("list_routes")().stdout.splitlines()]


def test_every_route_declares_a_role_that_suits_it(routes, serve):
    documented = {
        (method.upper(), path, operation["x-role"], operation["operationId"])
        for path, methods in serve().get("openapi.json")["paths"].items()
        for method, operation in methods.items()
    }
    assert {route for route in routes if route[1].startswith("/api/")} <= documented <= set(routes)
    assert len({route[3] for route in routes}) == len(routes) > 60
    for method, path, role, name in routes:
        assert (role == "none") == bool(re.fullmatch(OPEN_PATHS, path)), name
        if re.match(ADMIN_ROUTES, f"{method} {path}") and name != "scan_lakehouse":
            assert role == "admin", name
        if method != "GET" and path.startswith("/api/") and name not in CHANGE_NO_LAKE:
            assert role not in ("any", "viewer"), name


def test_every_route_with_every_role_and_with_none(routes, serve):
    """The requests name nothing that exists, so those that are let in change nothing."""
    server = serve(config={"server": {"requests_per_second": 100000}})
    callers = [(None, Client(server.url), {}), (None, Client(server.url, "wrong"), {})]
    new_token = server.get("openapi.json")["paths"]["/api/v1/tokens"]["post"]["requestBody"]
    for role in new_token["content"]["application/json"]["schema"]["properties"]["role"]["enum"]:
        client = server.as_role(role)
        callers += [(role, client, {}), (role, *browser_of(server, client.token))]

    for method, path, least, name in sorted(routes, key=lambda route: route[3] == "sign_out"):
        for role, client, headers in callers:
            reply = client.request(method, re.sub(r"{\w+}", "absent", path), headers=headers)
            story = f"{name} as {role}: {reply.status_code} {reply.text[:300]}"
            if role in ALLOWED[least]:
                assert reply.status_code not in (401, 403) and reply.status_code < 500, story
                assert "no such route" not in reply.text[:300], story
            else:
                assert reply.status_code == (403 if role else 401), story
                assert list(reply.json()) == ["error"], story

    refused = server.get("audit", outcome="denied", limit=1000)["entries"]
    assert {each["action"] for each in refused} >= {
        name
        for method, _, role, name in routes
        if method != "GET" and role in ("operator", "admin")
    }


def test_the_api_shows_a_stranger_nothing_however_it_is_asked(serve):
    server = serve()
    connection = http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=60)
    with contextlib.closing(connection):
        for method, target in [
            ("GET", "/api/v1"),
            ("GET", "/api/v1/nothing"),
            ("GET", "/api/v1/../v1/tokens"),
            ("GET", f"/api/v1/tokens?token={ADMIN_TOKEN}&access_token={ADMIN_TOKEN}"),
            ("HEAD", "/api/v1/tokens"),
            ("OPTIONS", "/api/v1/tokens"),
        ]:
            connection.request(method, target)
            reply = connection.getresponse()
            reply.read()
            assert reply.status == 401 and reply.getheader("WWW-Authenticate"), target


def test_only_an_admin_reaches_into_the_server(serve):
    operator = serve().as_role("operator")
    for options in [{"where": "${env:HOME}"}, {"password_file": "x"}, {"owned_folder": True}]:
        task = {"command": "remove-orphans", "table": "db.t", "options": options}
        assert "only an admin" in operator.post("tasks", task, status=403)["error"]["message"]


def test_the_first_start_prints_a_token_and_only_hashes_are_stored(serve, driver, state_flags):
    first = serve("--login-link", env={"SINTER_ADMIN_TOKEN": None})
    token = re.search(r"only this once: (\S+)", first.output)[1]
    link = re.search(r"(/auth/link\S+)", first.output)[1]
    made = Client(first.url, token).post("tokens", {"name": "grafana", "role": "viewer"})["token"]
    browser = Client(first.url)
    assert browser.request("GET", link).headers["Location"] == "/"
    assert browser.get("session")["role"] == "admin"
    assert Client(first.url).request("GET", link).headers["Location"] == "/?login_error=link"
    seen = str([browser.get(path) for path in ("tokens", "sessions", "audit")]) + first.log
    stored = stored_bytes(driver("sinter", *state_flags))
    assert b"grafana" in stored
    for secret in [token, made, link.split("=")[1], browser.session.cookies.values()[0]]:
        assert secret[-32:] not in seen and secret[-32:].encode() not in stored
    first.stop()

    second = serve(env={"SINTER_ADMIN_TOKEN": None})
    assert "token" not in second.output
    assert Client(second.url, token).get("session")["name"] == "first-admin"


def test_a_login_ends_with_its_token_or_its_time(serve):
    server = serve()
    assert "token" not in server.output
    viewer = server.as_role("viewer", "ann")
    (kept, _), (signed_out, csrf) = (browser_of(server, viewer.token) for _ in range(2))
    cookies = signed_out.session.cookies.copy()
    assert signed_out.request("DELETE", "session", headers=csrf).status_code == 204
    assert signed_out.request("GET", "session", cookies=cookies).status_code == 401
    kept.get("tables")
    server.delete("tokens/ann")
    viewer.get("tables", status=401)
    kept.get("tables", status=401)

    brief = server.post("tokens", {"name": "brief", "role": "viewer", "expires_in": "1s"})
    expiring = Client(server.url, brief["token"])
    server.until(lambda: expiring.request("GET", "session").status_code == 401)

    admin, _ = browser_of(server, ADMIN_TOKEN)
    changed = serve(
        config={"server": {"session_lifetime": "1s"}}, env={"SINTER_ADMIN_TOKEN": "x" * 32}
    )
    admin.url = changed.url
    admin.get("session", status=401)
    cookie = admin.request("POST", "/auth/login", json={"token": "x" * 32}).headers["Set-Cookie"]
    kept_too_long = {"Cookie": cookie.split(";")[0]}
    changed.until(lambda: admin.request("GET", "session", headers=kept_too_long).status_code == 401)


def test_a_browser_changes_nothing_without_its_own_csrf_token(serve):
    server = serve()
    (browser, csrf), (_, anothers) = (browser_of(server, ADMIN_TOKEN) for _ in range(2))
    for headers in [
        {},
        anothers,
        csrf | {"Origin": "http://other.invalid"},
        csrf | {"Origin": "http://127.0.0.1:1"},
        csrf | {"Origin": "null"},
        csrf | {"Sec-Fetch-Site": "cross-site"},
    ]:
        assert browser.request("POST", "holds", json=HOLD, headers=headers).status_code == 403
    assert server.get("holds")["total"] == 0
    assert browser.request("POST", "holds", json=HOLD, headers=csrf | {"Origin": server.url}).ok

    def log_in(**headers):
        return browser.request("POST", "/auth/login", json={"token": ADMIN_TOKEN}, headers=headers)

    assert log_in(Origin="http://other.invalid").status_code == 403
    headers = log_in().headers
    assert headers["Set-Cookie"].endswith("HttpOnly; SameSite=Lax")
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert headers["Cache-Control"] == "no-store" and "Access-Control-Allow-Origin" not in headers


def test_it_answers_only_to_its_own_names(serve):
    def answers(server, host):
        statuses = {
            server.request("GET", path, headers={"Host": host}).status_code
            for path in ("/", "/metrics", "session")
        }
        assert statuses in ({200}, {403})
        return statuses == {200}

    server = serve()
    assert all(answers(server, host) for host in ["localhost:1", "127.0.0.1", "[::1]:80"])
    assert not any(answers(server, host) for host in ["a.invalid", "localhost.a.invalid"])
    names = {"public_url": "https://a.invalid", "allowed_hosts": ["b.invalid"]}
    server = serve(config={"server": names})
    assert [answers(server, f"{each}.invalid") for each in "aBc"] == [True, True, False]
    assert server.request("POST", "holds", json=HOLD, headers={"Origin": names["public_url"]}).ok


def test_a_body_has_a_size_and_a_depth(serve):
    server = serve()

    def post(data, **headers):
        return server.request("POST", "holds", data=data, headers=headers).status_code

    body = b'{"tables": "db.*", "reason": "padded"}'.ljust(1 << 20)
    zipped = {"Content-Encoding": "gzip"}
    assert (post(body), post(iter([body])), post(gzip.compress(body), **zipped)) == (201,) * 3
    body += b" "
    assert (post(body), post(iter([body])), post(gzip.compress(body), **zipped)) == (413, 413, 400)
    assert (post(b"[" * 100000), post(b"[" * 65 + b"]" * 65), post(b"x", **zipped)) == (400,) * 3
    assert Client(server.url).request("GET", "/healthz", data=b" " * 1025).status_code == 413
    assert server.request("GET", "holds", headers={"X-Long": "x" * 70000}).status_code == 431


def test_each_caller_has_a_rate(serve):
    server = serve(config={"server": {"requests_per_second": 1}})
    viewer = server.as_role("viewer")
    replies = [viewer.request("GET", "session") for _ in range(40)]
    assert {reply.status_code for reply in replies[:10]} == {200}
    assert any(reply.status_code == 429 and reply.headers["Retry-After"] for reply in replies)
    server.until(lambda: viewer.request("GET", "session").ok)
    stranger = Client(server.url)
    assert {stranger.request("GET", "session").status_code for _ in range(40)} == {401, 429}
    server.get("session")


def test_wrong_tokens_are_slowed_without_shutting_out_the_right_one(serve):
    server = serve()
    wrong = Client(server.url, "wrong")
    assert any(wrong.request("GET", "session").status_code == 429 for _ in range(3000))
    server.get("session")


@pytest.mark.parametrize("key", ["max_connections", "max_connections_per_address"])
def test_connections_are_limited(serve, key):
    server = serve(config={"server": {key: 3}})

    def is_served(timeout):
        with contextlib.suppress(requests.RequestException):
            return Client(server.url).request("GET", "/healthz", timeout=timeout).ok

    holders = [Client(server.url) for _ in range(3)]
    for holder in holders:
        holder.get("/healthz")
    assert not is_served(1)
    holders[0].session.close()
    holders.pop(0)
    server.until(lambda: is_served(5))


def connect(server, source="127.0.0.1"):
    address = urlsplit(server.url)
    return socket.create_connection((address.hostname, address.port), 60, (source, 0))


def answers(connection):
    try:
        connection.sendall(b"HEAD /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        return connection.recv(4096).startswith(b"HTTP/1.1 200")
    except ConnectionError:
        return False


@pytest.mark.parametrize("proxies", [[], ["127.0.0.1"]])
def test_only_a_trusted_proxy_gets_every_connection(serve, cleanup, proxies):
    server = serve(config={"server": {"max_connections": 4, "trusted_proxies": proxies}})
    served = [answers(cleanup(connect(server))) for _ in range(4)]
    assert served == [True, True, True, bool(proxies)]
    assert proxies or answers(cleanup(connect(server, "127.0.0.2")))


def test_a_client_that_trickles_is_cut_off(serve, cleanup):
    server = serve(config={"server": {"header_timeout": "2s", "body_timeout": "2s"}})
    head = b"POST /auth/login HTTP/1.1\r\nHost: localhost\r\n"
    first, second, body = slow = [cleanup(connect(server)) for _ in range(3)]
    first.sendall(head + b"X-Slow: ")
    second.sendall(b"HEAD /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n" + head + b"X-Slow: ")
    body.sendall(head + b"Content-Length: 8000\r\n\r\n")

    def is_cut_off(connection):
        try:
            connection.sendall(b"a")
            return bool(select.select([connection], [], [], 0)[0]) and not connection.recv(4096)
        except ConnectionError:
            return True

    server.until(lambda: sum(is_cut_off(each) for each in slow) == len(slow))
    server.get("session")


def test_a_forwarded_address_is_believed_only_from_a_trusted_proxy(serve):
    for proxies, address in [([], "127.0.0.1"), (["127.0.0.1"], "192.0.2.2")]:
        server = serve(config={"server": {"trusted_proxies": proxies}})
        server.request(
            "POST", "holds", json=HOLD, headers={"X-Forwarded-For": "192.0.2.1, 192.0.2.2"}
        )
        assert server.get("audit")["entries"][0]["address"] == address


def test_tls(serve, driver, tmp_path):
    certificate, key = make_certificate(tmp_path)
    server = serve("--tls-cert", certificate, "--tls-key", key)
    assert server.url.startswith("https://")
    server.session.verify = certificate
    reply = server.request("POST", "/auth/login", json={"token": ADMIN_TOKEN})
    assert reply.ok and reply.headers["Set-Cookie"].endswith("; Secure")
    with socket.create_connection(("127.0.0.1", urlsplit(server.url).port), 60) as plain:
        plain.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        with contextlib.suppress(ConnectionResetError):
            assert b"HTTP" not in plain.recv(100)
    swapped = ["--tls-cert", key, "--tls-key", certificate, "--listen", "127.0.0.1:0"]
    assert "cannot start TLS" in driver("sinter")("serve", *swapped, status=2).stderr
