"""The REST protocol: Iceberg's own handlers, behind a proxy that plays each service's part."""

import base64
import json
import time
from dataclasses import replace

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from support.aging import exists, plant
from support.catalogs import set_properties
from support.fault_proxy import ALWAYS, answer, cut_reply, reset
from support.mock_server import MockServer, Reply

LOAD = "^GET .*/tables/"


def error(status, kind, message="refused by the test"):
    return answer(status, {"error": {"code": status, "type": kind, "message": message}})


def configure(lake, defaults=None, overrides=None):
    config = {"defaults": defaults or {}, "overrides": overrides or {}}
    lake.proxy.inject("^GET /v1/config", answer(200, config), ALWAYS)


class TokenServer:
    """Issues OAuth2 tokens, and lets through only requests that bear the latest."""

    def __init__(self, lake, life_seconds=3600):
        self.issued = 0
        self.valid = None
        self.life_seconds = life_seconds
        lake.proxy.inject("^POST /v1/oauth/tokens", self.issue, ALWAYS)
        lake.proxy.inject("", self.guard, ALWAYS)

    def issue(self, request, forward=None):
        self.issued += 1
        self.valid = f"token-number-{self.issued}"
        return Reply(200, {"access_token": self.valid, "expires_in": self.life_seconds})

    def guard(self, request, forward):
        if request.headers.get("authorization") == f"Bearer {self.valid}":
            return forward(request)
        quoted = request.headers.get("authorization", "").removeprefix("Bearer ")
        return error(401, "NotAuthorizedException", f"who is {quoted}?")(request, forward)


def test_server_configuration_sets_prefix_and_headers(rest_lake, open_catalog):
    name = rest_lake.fragmented()
    configure(
        rest_lake,
        defaults={"prefix": "main%7Cwh", "header.X-A": "default", "header.X-B": "default"},
        overrides={"header.X-C": "server"},
    )

    def strip_prefix(request, forward):
        return forward(replace(request, target=request.target.replace("/main%7Cwh", "")))

    rest_lake.proxy.inject(" /v1/main%7Cwh/", strip_prefix, ALWAYS)
    mine = {"warehouse": "s3://a b/&", "header.X-B": "user", "header.X-C": "user"}
    catalog = open_catalog(rest_lake, mine | {"uri": rest_lake.proxy.url + "/"})
    catalog(load=name)

    config, load = rest_lake.proxy.requests
    assert config.query == {"warehouse": "s3://a b/&"}
    assert load.path.startswith("/v1/main%7Cwh/namespaces/")
    assert [load.headers[f"x-{each}"] for each in "abc"] == ["default", "user", "server"]


def test_listing_follows_pages_but_not_for_ever(rest_lake, open_catalog):
    names = [rest_lake.fragmented(name, 0) for name in "abcde"]
    catalog = open_catalog(rest_lake, {"rest-page-size": "2"})
    assert sorted(catalog(tables=[rest_lake.namespace])) == names
    assert len(rest_lake.proxy.received("/tables")) == 3

    endless = {"identifiers": [], "next-page-token": "again"}
    rest_lake.proxy.inject("/tables", answer(200, endless), ALWAYS)
    assert "never end" in catalog("corrupt", tables=[rest_lake.namespace])


@pytest.mark.parametrize(
    "reply",
    [
        answer(200, {"namespaces": [["db"], ["other"]]}),
        error(400, "BadRequestException", "Multipart namespaces are not supported."),
    ],
)
def test_catalog_that_does_not_nest_has_no_children(reply, rest_lake, open_catalog):
    rest_lake.proxy.inject("parent=", reply)
    assert open_catalog(rest_lake)(namespaces=["db"]) == []


def test_oauth_token_is_renewed_when_refused_even_for_a_commit(rest_lake, open_catalog):
    name = rest_lake.fragmented()
    tokens = TokenServer(rest_lake)
    login = {"credential": "me:se&cr:et", "scope": "PRINCIPAL_ROLE:ALL", "header.Realm": "r"}
    catalog = open_catalog(rest_lake, login)
    catalog(load=name)
    assert tokens.issued == 1
    request = rest_lake.proxy.requests[0]
    assert request.headers["realm"] == "r"
    assert request.form == {
        "grant_type": "client_credentials",
        "client_id": "me",
        "client_secret": "se&cr:et",
        "scope": "PRINCIPAL_ROLE:ALL",
    }

    tokens.valid = "revoked"
    catalog(commit=set_properties(a="b"))
    assert tokens.issued == 2


def test_oauth_token_is_renewed_before_it_expires(rest_lake, open_catalog):
    tokens = TokenServer(rest_lake, life_seconds=1)
    with MockServer(tokens.issue) as identity_provider:
        section = {"client_id": "me", "client-secret": "secret", "token_url": identity_provider.url}
        login = {f"auth.oauth2.{key}": value for key, value in section.items()}
        catalog = open_catalog(rest_lake, login | {"auth.type": "oauth2", "header.Realm": "r"})
        time.sleep(0.6)
        catalog(namespaces=[])

    assert tokens.issued == 2
    assert len(rest_lake.proxy.requests) == 2
    headers = identity_provider.requests[0].headers
    assert headers["authorization"] == f"Basic {base64.b64encode(b'me:secret').decode()}"
    assert "realm" not in headers


def test_refusal_names_the_endpoint_and_no_secret(rest_lake, open_catalog):
    echo = {"error": "invalid_client", "error_description": "hunter2 is wrong"}
    rest_lake.proxy.inject("/oauth/tokens", answer(400, echo))
    TokenServer(rest_lake)
    with_password = rest_lake.proxy.url.replace("//", "//me:hunter2@")
    for login, status in [
        ({"credential": "me:hunter2"}, "denied"),
        ({"token": "hunter2"}, "denied"),
        ({"uri": with_password}, "invalid"),
        ({"uri": with_password.replace("hunter2", "hunter2/x")}, "invalid"),
    ]:
        message = open_catalog(rest_lake, login, status).opened
        assert "hunter2" not in message
        assert status == "invalid" or rest_lake.proxy.url in message


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (error(401, "NotAuthorizedException"), "denied"),
        (error(403, "ForbiddenException"), "denied"),
        (error(404, "TableActionForbidden"), "denied"),
        (answer(404, "<html>no such route</html>"), "io"),
        (answer(200, "<html>please sign in</html>"), "corrupt"),
        (answer(200, {"metadata": {"format-version": 4}}), "unsupported"),
        (error(503, "ServiceUnavailableException"), "ok"),
        (reset(), "ok"),
        (cut_reply(), "ok"),
    ],
)
def test_only_the_catalogs_own_word_means_absent(reply, status, rest_lake, open_catalog):
    name = rest_lake.fragmented(file_count=0)
    fault = rest_lake.proxy.inject(LOAD, reply)
    open_catalog(rest_lake)(status, load=name)
    assert fault.hits == 1


SEQUENCE_TAKEN = "Cannot add snapshot with sequence number 2 older than last sequence number 2"


@pytest.mark.parametrize(
    ("reply", "outcome", "sent"),
    [
        *((error(status, "Failure"), "unknown", 1) for status in (408, 500, 502, 503, 504)),
        (reset(), "unknown", 1),
        (cut_reply(), "unknown", 1),
        (answer(200, "<html>please sign in</html>"), "unknown", 1),
        (error(200, "Failure"), "unknown", 1),
        (answer(202, {"message": "queued"}), "unknown", 1),
        (error(429, "Throttled"), "ok", 2),
        (error(400, "ValidationException", SEQUENCE_TAKEN), "conflict", 1),
        (error(400, "BadRequestException"), "io", 1),
        (error(403, "ForbiddenException"), "denied", 1),
        (answer(413), "unsupported", 1),
    ],
)
def test_each_answer_to_a_commit_has_its_outcome(reply, outcome, sent, rest_lake, open_catalog):
    catalog = open_catalog(rest_lake)
    catalog(load=rest_lake.fragmented(file_count=0))
    rest_lake.proxy.inject(rest_lake.commit_request, reply)
    catalog(outcome, commit=set_properties(a="b"))
    assert rest_lake.commits_sent() == sent


def test_snapshots_are_removed_one_to_an_update(rest_lake, open_catalog):
    name = rest_lake.fragmented(file_count=3)
    *old, head = (snapshot.snapshot_id for snapshot in rest_lake.table(name).snapshots())
    catalog = open_catalog(rest_lake)
    catalog(load=name)
    catalog(commit={"updates": [{"action": "remove-snapshots", "snapshot-ids": old}]})

    (request,) = rest_lake.proxy.received(rest_lake.commit_request)
    assert [update["snapshot-ids"] for update in request.json()["updates"]] == [[old[0]], [old[1]]]
    assert [snapshot.snapshot_id for snapshot in rest_lake.table(name).snapshots()] == [head]


def test_minus_one_means_no_snapshot(rest_lake, driver):
    name = rest_lake.fragmented(file_count=0)

    def old_spelling(request, forward):
        loaded = json.loads(forward(request).body)
        loaded["metadata"]["current-snapshot-id"] = -1
        return Reply(200, loaded)

    rest_lake.proxy.inject(LOAD, old_spelling, ALWAYS)
    (receipt,) = driver("sinter", *rest_lake.flags).json("compact", name)["tables"]
    assert receipt["status"] == "nothing-to-do"


def test_a_metadata_file_that_the_catalog_does_not_name_is_no_orphan(rest_lake, driver):
    name = rest_lake.fragmented()
    table = rest_lake.table(name)  # This server keeps its metadata files in memory.
    current = plant(table.metadata_location, content=table.metadata.model_dump_json().encode())
    rest_lake.add_to_loads(lambda: {"metadata-location": None})
    result = driver("sinter", *rest_lake.flags)("remove-orphans", name, "--json", status=None)
    assert exists(current) and "does not name the table's metadata file" in result.stdout


def test_a_name_in_capitals_does_not_evade_a_policy(rest_lake, driver, tmp_path):
    name = rest_lake.fragmented(file_count=2)
    configure(rest_lake, defaults={"rest.lower-case-names": "true"})
    config = tmp_path / "sinter.yaml"
    config.write_text(f"policies: {{tables: {{{name}: {{exclude: legal}}}}}}")
    sinter = driver("sinter", *rest_lake.flags, "--config", config)
    (receipt,) = sinter.json("compact", name.upper())["tables"]
    assert receipt["skipped"][0]["reason"] == "excluded by policy: legal"


def test_token_for_a_table_is_used_until_it_is_refused(rest_lake, open_catalog):
    name = rest_lake.fragmented()
    rest_lake.add_to_loads(lambda: {"config": {"token": "for-table"}})
    rest_lake.proxy.inject(rest_lake.commit_request, error(419, "Expired"), skip=1)
    catalog = open_catalog(rest_lake, {"token": "for-catalog"})
    catalog(load=name)
    catalog(commit=set_properties(a="1"))
    catalog(commit=set_properties(a="2"))

    sent = [each.headers["authorization"] for each in rest_lake.proxy.received("^POST")]
    assert sent == ["Bearer for-table", "Bearer for-table", "Bearer for-catalog"]


def test_catalog_that_cannot_vend_is_asked_only_once(rest_lake, open_catalog):
    name = rest_lake.fragmented()
    refusal = "Credential vending was requested for table t, but no credentials are available"
    rest_lake.proxy.inject(LOAD, error(400, "IllegalArgumentException", refusal))
    catalog = open_catalog(rest_lake)
    catalog(load=name)
    catalog(load=name)
    asked = [r.headers.get("x-iceberg-access-delegation") for r in rest_lake.proxy.received(LOAD)]
    assert asked == ["vended-credentials", None, None]


def test_s3_tables_is_signed_as_botocore_would_and_keeps_its_files(rest_lake, open_catalog):
    name = rest_lake.fragmented()
    arn = "arn:aws:s3tables:eu-west-1:111122223333:bucket/lake"
    prefix = arn.replace(":", "%3A").replace("/", "%2F")
    configure(rest_lake, defaults={"prefix": prefix})
    rest_lake.proxy.inject(
        "",
        lambda r, forward: forward(replace(r, target=r.target.replace(f"/{prefix}", ""))),
        ALWAYS,
    )
    signing = {"sigv4-enabled": "true", "signing-name": "s3tables", "signing-region": "eu-west-1"}
    properties = {f"rest.{key}": value for key, value in signing.items()} | {"warehouse": arn}
    catalog = open_catalog(rest_lake, properties)
    catalog(load=name)
    catalog(commit=set_properties(a="b"))

    assert not catalog.opened["may_delete_files"] and not catalog.opened["may_make_refs"]
    signer = SigV4Auth(Credentials("testkey", "testsecret"), "s3tables", "eu-west-1")
    assert len(rest_lake.proxy.requests) == 3
    for sent in rest_lake.proxy.requests:
        fields = dict(each.split("=") for each in sent.headers["authorization"][17:].split(", "))
        headers = {name: sent.headers[name] for name in fields["SignedHeaders"].split(";")}
        request = AWSRequest(sent.method, rest_lake.proxy.url + sent.target, headers, sent.body)
        request.context["timestamp"] = sent.headers["x-amz-date"]
        text = signer.string_to_sign(request, signer.canonical_request(request))
        assert signer.signature(text, request) == fields["Signature"]


def test_nessie_is_recognised_and_keeps_its_files(rest_lake, open_catalog):
    assert open_catalog(rest_lake).opened["may_delete_files"]
    configure(rest_lake, overrides={"nessie.is-nessie-catalog": "true"})
    opened = open_catalog(rest_lake).opened
    assert not opened["may_delete_files"] and not opened["may_make_refs"]
