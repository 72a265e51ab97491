"""Tables on S3 that Sinter can reach only with a REST catalog's credentials or signatures."""

import signal
import time

import pytest
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from support.fault_proxy import ALWAYS, FaultProxy, answer
from support.mock_server import Reply
from support.object_stores import ACCESS_KEY, SECRET_KEY
from support.program import finish

NO_KEYS = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}
EXPIRED = "<Error><Code>ExpiredToken</Code><Message>The token has expired.</Message></Error>"


class Vendor:
    """Vends session tokens, and guards the store with them. The first upload finds all expired."""

    def __init__(self, lake, gate, life_ms=3_600_000, config=None):
        self.issued = []
        self.expired = set()
        self._lake, self._life_ms = lake, life_ms
        config = {"s3.endpoint": gate.url, "client.region": "us-east-1"} | (config or {})
        self.loads = lake.add_to_loads(lambda: {"config": config} | self.credentials())
        gate.inject("", self._guard, ALWAYS)

    def credentials(self):
        token = f"session-{len(self.issued)}"
        self.issued.append(token)
        config = {
            "s3.access-key-id": "vended",
            "s3.secret-access-key": "vended-secret",
            "s3.session-token": token,
            "s3.session-token-expires-at-ms": str(int(time.time() * 1000) + self._life_ms),
        }
        return {"storage-credentials": [{"prefix": self._lake.warehouse, "config": config}]}

    def _guard(self, request, forward):
        if request.method == "PUT" and not self.expired:
            self.expired = set(self.issued)
        if request.headers["x-amz-security-token"] in self.expired:
            return Reply(400, EXPIRED)
        return forward(request)


def assert_compacts(driver, lake, name):
    rows = sorted(lake.rows(name))
    driver("sinter", *lake.flags)("compact", name, env=NO_KEYS)
    assert len(lake.data_files(name)) == 1
    assert sorted(lake.rows(name)) == rows


@pytest.mark.parametrize("endpoint", ["absent", "working", "broken"])
def test_vended_credentials_that_expire_are_renewed(endpoint, rest_lake, moto_server, driver):
    rest_lake.store_in(moto_server)
    name = rest_lake.fragmented(file_count=6)
    named = {} if endpoint == "absent" else {"client.refresh-credentials-endpoint": "v1/renew"}
    with FaultProxy(moto_server.url) as gate:
        vendor = Vendor(rest_lake, gate, config=named)
        renew = (
            (lambda *_: Reply(200, vendor.credentials())) if endpoint == "working" else answer(404)
        )
        renewals = rest_lake.proxy.inject("^GET /v1/renew", renew, ALWAYS)
        assert_compacts(driver, rest_lake, name)

    assert vendor.expired
    assert (renewals.hits > 0) == (endpoint != "absent")
    assert bool(rest_lake.proxy.received("snapshots=refs")) == (endpoint != "working")


def test_credentials_are_renewed_early_and_their_loss_is_not_absence(
    rest_lake, moto_server, open_catalog
):
    rest_lake.store_in(moto_server)
    name = rest_lake.fragmented()
    path = rest_lake.data_files(name)[0].file_path
    with FaultProxy(moto_server.url) as gate:
        vendor = Vendor(rest_lake, gate, life_ms=1000)
        catalog = open_catalog(rest_lake)
        catalog(load=name)
        catalog(probe=path)
        time.sleep(0.6)
        catalog(probe=path)
        first, second = (each.headers["x-amz-security-token"] for each in gate.requests)
        assert first != second

        vendor.expired = set(vendor.issued)
        vendor.loads.times = 0
        dropped = {"error": {"code": 404, "type": "NoSuchTableException", "message": "gone"}}
        rest_lake.proxy.inject("", answer(404, dropped), ALWAYS)
        assert "session-" not in catalog("denied", probe=path)


def sign(request, forward):
    asked = request.json()
    headers = {name: ",".join(values) for name, values in asked["headers"].items()}
    unsigned = AWSRequest(asked["method"], asked["uri"], headers)

    class Signer(S3SigV4Auth):
        def _should_sha256_sign_payload(self, request):
            return False

    Signer(Credentials(ACCESS_KEY, SECRET_KEY), "s3", asked["region"]).add_auth(unsigned)
    signed = {name: [value] for name, value in unsigned.headers.items()}
    return Reply(200, {"uri": asked["uri"], "headers": signed})


@pytest.mark.parametrize(
    ("config", "signer_path"),
    [
        ({"s3.signer": "S3V4RestSigner"}, "/v1/aws/s3/sign"),
        ({"s3.remote-signing-enabled": "true", "s3.signer.endpoint": "v1/mine"}, "/v1/mine"),
        ({"s3.remote-signing-enabled": "true"}, "/tables/t/sign"),
    ],
)
def test_catalog_signs_every_request(config, signer_path, rest_lake, s3_server, driver):
    rest_lake.store_in(s3_server)
    name = rest_lake.fragmented(file_count=6)
    loaded = {
        "config": config | {"s3.endpoint": s3_server.url, "client.region": "us-east-1"},
        "remote-signing-config": {"properties": {"a": "b"}, "headers": {"X-Ticket": ["7"]}},
    }
    rest_lake.add_to_loads(lambda: loaded)
    rest_lake.proxy.inject(f"^POST .*{signer_path}$", sign, ALWAYS)
    assert_compacts(driver, rest_lake, name)

    request = rest_lake.proxy.received(f"{signer_path}$")[0]
    assert request.json()["properties"] == {"a": "b"}
    assert request.headers["x-ticket"] == "7"


def test_an_interrupted_run_still_gets_signatures_to_clean_up(rest_lake, s3_server, driver):
    rest_lake.store_in(s3_server)
    name = rest_lake.fragmented(file_count=6)
    before = s3_server.paths(rest_lake.warehouse + "/")
    config = {"s3.remote-signing-enabled": "true", "s3.endpoint": s3_server.url}
    rest_lake.add_to_loads(lambda: {"config": config})

    def interrupt_at_the_first_manifest(request, forward):
        if request.json()["method"] == "PUT" and request.json()["uri"].endswith(".avro"):
            process.send_signal(signal.SIGINT)
            return Reply(503)
        return sign(request, forward)

    rest_lake.proxy.inject("^POST .*/sign$", interrupt_at_the_first_manifest, ALWAYS)
    process = driver("sinter", *rest_lake.flags).start("compact", name, env=NO_KEYS)
    assert finish(process, status=None).returncode > 0
    signed = [each.json() for each in rest_lake.proxy.received("/sign$")]
    assert any(each["method"] == "PUT" and each["uri"].endswith(".parquet") for each in signed)
    assert s3_server.paths(rest_lake.warehouse + "/") == before
