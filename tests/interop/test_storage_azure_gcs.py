"""What is particular to Azure and to Google: credentials, paging and directories."""

import base64
import datetime
import json
import time
from dataclasses import replace

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from support.fault_proxy import ALWAYS, FaultProxy
from support.mock_server import MockServer, Reply
from support.object_stores import AZURE_ACCOUNT, AZURE_KEY, AzureStore, split_path
from support.storage_shell import SECRET, Failure

BLOB = f"abfss://c@{AzureStore.host}/f"


@pytest.fixture
def echo(cleanup):
    """A store that answers with the Authorization header, and refuses the first token issued."""

    def handle(request):
        shown = request.headers.get("authorization", "")
        return Reply(401) if shown.endswith("-1") else Reply(body=shown)

    return cleanup(MockServer(handle))


@pytest.fixture
def issuer(cleanup):
    """A token endpoint that numbers its tokens."""

    def handle(request):
        if request.form.get("client_secret", "").endswith("wrong"):
            description = f"{request.form['client_secret']} is not the secret"
            return Reply(400, {"error": "invalid_client", "error_description": description})
        return Reply(body={"access_token": f"{SECRET}-{len(server.requests)}", "expires_in": 3600})

    server = cleanup(MockServer(handle))
    return server


def keyless(url):
    return AzureStore.properties_via(url) | {"adls.account-key": ""}


def container_sas(prefix, lifetime_hours=1):
    from azure.storage.blob import generate_container_sas

    expiry = datetime.datetime.now(datetime.UTC) + datetime.timedelta(hours=lifetime_hours)
    container = split_path(prefix)[0]
    return generate_container_sas(
        AZURE_ACCOUNT, container, AZURE_KEY, permission="rwdl", expiry=expiry
    )


@pytest.mark.parametrize("form", ["sas", "vended sas", "java key", "connection string"])
def test_azure_takes_each_form_of_credential(azure_server, open_shell, form):
    prefix = azure_server.new_prefix()
    endpoint = f"{azure_server.url}/{AZURE_ACCOUNT}"
    properties = {
        "sas": keyless(azure_server.url) | {"adls.sas-token": "?" + container_sas(prefix)},
        "vended sas": {
            f"adls.sas-token.{AZURE_ACCOUNT}2.dfs.core.windows.net": f"sig={SECRET}",
            f"adls.sas-token.{AzureStore.host}": container_sas(prefix),
            f"adls.connection-string.{AzureStore.host}": endpoint,
        },
        "java key": {
            "adls.auth.shared-key.account.name": AZURE_ACCOUNT,
            "adls.auth.shared-key.account.key": AZURE_KEY,
            "adls.account-host": endpoint,
        },
        "connection string": {
            "adls.connection-string": f"AccountName={AZURE_ACCOUNT};AccountKey={AZURE_KEY};"
            f"BlobEndpoint={endpoint}/;"
        },
    }[form]
    shell = open_shell(properties | {"adls.write.block-size-bytes": "65536"})
    shell.write(prefix + "file", b"rows" * 50_000)
    assert azure_server.get(prefix + "file") == b"rows" * 50_000
    assert shell.remove(*shell.list(prefix)) == [True]


def test_an_expired_sas_is_renewed_or_refused_without_being_shown(
    azure_server, cleanup, open_shell
):
    prefix = azure_server.new_prefix()
    azure_server.put(prefix + "file", b"rows")
    name, expired = f"adls.sas-token.{AzureStore.host}", container_sas(prefix, -1)
    catalog = cleanup(MockServer(lambda _: Reply(body={"config": {name: container_sas(prefix)}})))
    properties = keyless(azure_server.url)

    shell = open_shell(properties, grant={"config": {name: expired}}, refresh_url=catalog.url)
    assert shell.read(prefix + "file") == b"rows"
    with pytest.raises(Failure, match=r"^denied: .*403") as failure:
        open_shell(properties | {name: expired}).read(prefix + "file")
    assert "sig=" not in str(failure.value)


def test_azure_signs_in_with_a_client_secret_or_a_federated_token(
    echo, issuer, open_shell, tmp_path
):
    application = keyless(echo.url) | {"adls.tenant-id": "tenant", "adls.client-id": "app"}
    env = {"AZURE_AUTHORITY_HOST": issuer.url + "/"}
    shell = open_shell(application | {"adls.client-secret": f"{SECRET}&="}, env=env)
    assert shell.read(BLOB) == shell.read(BLOB) == f"Bearer {SECRET}-2".encode()
    assert issuer.requests[0].path == "/tenant/oauth2/v2.0/token"
    assert issuer.requests[0].form == {
        "grant_type": "client_credentials",
        "scope": "https://storage.azure.com/.default",
        "client_id": "app",
        "client_secret": f"{SECRET}&=",
    }

    (tmp_path / "token").write_text(f"{SECRET}-federated")
    shell = open_shell(application, env=env | {"AZURE_FEDERATED_TOKEN_FILE": tmp_path / "token"})
    assert shell.read(BLOB) == f"Bearer {SECRET}-3".encode()
    assert issuer.requests[-1].form["client_assertion"] == f"{SECRET}-federated"

    with pytest.raises(Failure, match=r"^denied: .*as app: .*is not the secret"):
        open_shell(application | {"adls.client-secret": f"{SECRET}-wrong"}, env=env).read(BLOB)


def test_azure_credentials_go_only_where_they_belong(echo, open_shell):
    # Were it not refused, the request would go through the mock, to a name for loopback.
    shell = open_shell({"adls.token": SECRET, "adls.proxy-uri": echo.url})
    with pytest.raises(Failure, match=r"^invalid: .*not one of Azure's hosts"):
        shell.read("abfss://c@account.localhost/f")
    with pytest.raises(Failure, match=r"^denied: .*no credentials for the Azure account other"):
        open_shell(AzureStore.properties_via(echo.url)).read(BLOB.replace(AZURE_ACCOUNT, "other"))
    assert echo.requests == []


def test_azure_lists_page_by_page_and_directories_are_not_files(azure_server, cleanup, open_shell):
    prefix = azure_server.new_prefix()
    files = {f"{prefix}data/{number}" for number in range(5)}
    for path in files:
        azure_server.put(path, b"")
    azure_server.put(prefix + "data", b"", metadata={"hdi_isfolder": "true"})

    proxy = cleanup(FaultProxy(azure_server.url))
    proxy.inject(
        "comp=list",
        lambda request, forward: forward(replace(request, target=request.target + "&maxresults=2")),
        ALWAYS,
    )
    shell = open_shell(keyless(proxy.url) | {"adls.sas-token": container_sas(prefix)})
    assert set(shell.list(prefix)) == files
    assert len(proxy.requests) == 3
    for attempt in (shell.stat, shell.read):
        with pytest.raises(Failure, match="is a directory"):
            attempt(prefix + "data")


@pytest.mark.parametrize(
    ("protect", "code"),
    [("create_snapshot", "SnapshotsPresent"), ("acquire_lease", "LeaseIdMissing")],
)
def test_azure_keeps_protected_blobs_and_deletes_the_rest(azure_server, open_shell, protect, code):
    prefix = azure_server.new_prefix()
    # More in a row than it takes to give up on a store that is down.
    kept, other = [f"{prefix}kept-{number}" for number in range(70)], prefix + "other"
    azure_server.put(other, b"rows")
    for path in kept:
        azure_server.put(path, b"rows")
        getattr(azure_server.client.get_blob_client(*split_path(path)), protect)()

    shell = open_shell(AzureStore.properties_via(azure_server.url) | {"adls.max-connections": "2"})
    with pytest.raises(Failure, match=f"deleting .*/kept-.*{code}") as failure:
        shell.remove(*kept, other)
    assert failure.value.value == [False] * len(kept) + [True]
    assert azure_server.paths(prefix) == set(kept)


def test_azure_reads_a_hierarchical_accounts_listing(cleanup, open_shell):
    def blob(name, kind):
        properties = f"<ResourceType>{kind}</ResourceType><Content-Length>0</Content-Length>"
        return f"<Blob>{name}<VersionId>1</VersionId><Properties>{properties}</Properties></Blob>"

    blobs = blob("<Name>t/d</Name>", "directory") + blob(
        '<Name Encoded="true">t%2Fa+%01</Name>', "file"
    )
    body = f"\ufeff<EnumerationResults><Blobs>{blobs}</Blobs><NextMarker/></EnumerationResults>"
    shell = open_shell(
        AzureStore.properties_via(cleanup(MockServer(lambda _: Reply(body=body))).url)
    )
    assert shell.list("abfs://c/t/") == {"abfs://c/t/a+\x01": (0, 0)}
    assert shell.call("versioned", path="abfs://c/t/") is True


def google_shell(open_shell, store, credentials, directory):
    (directory / "google.json").write_text(json.dumps(credentials))
    env = {"GOOGLE_APPLICATION_CREDENTIALS": directory / "google.json"}
    return open_shell({"gcs.service.host": store.url}, env=env)


def test_a_service_account_signs_a_jwt_that_googles_library_accepts(
    echo, issuer, open_shell, tmp_path
):
    from google.auth import jwt

    key = rsa.generate_private_key(65537, 2048)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    public = key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    account = {
        "type": "service_account",
        "client_email": "sinter@project.test",
        "private_key_id": "k",
        "private_key": private.decode(),
        "token_uri": issuer.url,
    }
    shell = google_shell(open_shell, echo, account, tmp_path)
    assert shell.read("gs://b/f") == shell.read("gs://b/f") == f"Bearer {SECRET}-2".encode()

    form = issuer.requests[0].form
    assert form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
    claims = jwt.decode(
        form["assertion"], {"k": public}, audience="https://oauth2.googleapis.com/token"
    )
    assert claims["iss"] == "sinter@project.test" and "devstorage" in claims["scope"]
    assert claims["exp"] == pytest.approx(time.time() + 3600, abs=120)

    account["private_key"] = base64.b64encode(SECRET.encode()).decode()
    with pytest.raises(Failure, match=r"^invalid: .*google.json.*not an unencrypted RSA key"):
        google_shell(open_shell, echo, account, tmp_path).read("gs://b/f")


def test_google_takes_a_users_refresh_token(echo, issuer, open_shell, tmp_path):
    user = {"type": "authorized_user", "refresh_token": SECRET, "token_uri": issuer.url}
    shell = google_shell(open_shell, echo, user, tmp_path)
    assert shell.read("gs://b/f") == f"Bearer {SECRET}-2".encode()
    assert issuer.requests[0].form["refresh_token"] == SECRET
    with pytest.raises(Failure, match="'external_account' is not supported"):
        google_shell(open_shell, echo, {"type": "external_account"}, tmp_path).read("gs://b/f")


def test_google_falls_back_on_the_metadata_server(echo, issuer, open_shell):
    properties = {"gcs.service.host": echo.url}
    env = {"GCE_METADATA_HOST": f"127.0.0.1:{issuer.port}", "CLOUDSDK_CONFIG": None}
    with pytest.raises(Failure, match=r"^denied: .*no Google credentials.*switched off"):
        open_shell(properties, env=env).read("gs://b/f")
    shell = open_shell(properties, env=env | {"NO_GCE_CHECK": None})
    assert shell.read("gs://b/f") == f"Bearer {SECRET}-2".encode()
    assert issuer.requests[0].headers["metadata-flavor"] == "Google"
    assert open_shell(properties | {"gcs.no-auth": "true"}, env=env).read("gs://b/f") == b""


def test_a_vended_google_token_is_renewed(echo, cleanup, open_shell):
    def grant(number):
        return {"config": {"gcs.oauth2.token": f"{SECRET}-{number}"}}

    catalog = cleanup(MockServer(lambda _: Reply(body=grant(2))))
    shell = open_shell({"gcs.service.host": echo.url}, grant=grant(1), refresh_url=catalog.url)
    assert shell.read("gs://b/f") == f"Bearer {SECRET}-2".encode()


def test_gcs_lists_page_by_page_and_tells_versioning(cleanup, open_shell):
    pages = {
        None: {"items": [{"name": "t/a", "size": "5000000000"}], "nextPageToken": "a+/="},
        "a+/=": {"nextPageToken": "empty"},
        "empty": {"items": [{"name": "t/d/", "size": "0"}, {"name": "t/d/b", "size": "2"}]},
    }

    def handle(request):
        if request.path == "/storage/v1/b/b":
            return Reply(body={"versioning": {"enabled": True}})
        return Reply(body={"kind": "storage#objects"} | pages[request.query.get("pageToken")])

    shell = open_shell({"gcs.service.host": cleanup(MockServer(handle)).url, "gcs.no-auth": "true"})
    assert shell.list("gs://b/t/") == {"gs://b/t/a": (5_000_000_000, 0), "gs://b/t/d/b": (2, 0)}
    assert shell.call("versioned", path="gs://b/t/") is True


def gcs_answering(cleanup, open_shell, reply):
    server = cleanup(MockServer(lambda _: reply))
    return open_shell({"gcs.service.host": server.url, "gcs.no-auth": "true"})


def test_another_reply_is_not_an_empty_gcs_listing(cleanup, open_shell):
    with pytest.raises(Failure, match=r"^io: .*not a list of objects"):
        gcs_answering(cleanup, open_shell, Reply(body={"message": "sign in"})).list("gs://b/t/")


@pytest.mark.parametrize(
    ("body", "read", "removed"),
    [
        ("No such object: b/f", "not.found", True),
        ({"error": {"message": "No such object: b/f"}}, "not.found", True),
        ({"error": {"message": "The specified bucket does not exist."}}, "not.found", False),
        ("Not Found", "io", False),
    ],
)
def test_only_gcss_own_word_means_absent_or_deleted(cleanup, open_shell, body, read, removed):
    shell = gcs_answering(cleanup, open_shell, Reply(404, body))
    with pytest.raises(Failure, match=f"^{read}: "):
        shell.read("gs://b/f")
    if removed:
        assert shell.remove("gs://b/f") == [True]
    else:
        with pytest.raises(Failure, match=r"^io: deleting"):
            shell.remove("gs://b/f")


def test_gcs_is_told_who_pays_and_which_key_to_use(cleanup, open_shell):
    server = cleanup(MockServer(lambda _: Reply(body={"crc32c": "AAAAAA=="})))
    billing = {"gcs.requester-pays": "true", "gcs.project-id": "payer", "gcs.kms-key-name": "k/1"}
    shell = open_shell({"gcs.service.host": server.url, "gcs.no-auth": "true"} | billing)
    shell.write("gs://b/empty", b"")
    assert server.requests[0].query.items() >= {"userProject": "payer", "kmsKeyName": "k/1"}.items()
