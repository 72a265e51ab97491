"""Compacting tables that PyIceberg wrote to each object store, and reads back from it."""

import random
import signal
import threading

import pyarrow as pa
import pytest
from pyiceberg.io.pyarrow import PyArrowFileIO

from support.cleanup_cycle import assert_cleans_up
from support.compaction import TABLE, paths, reads_the_same, rewrite, write_batches
from support.fault_proxy import ALWAYS, FaultProxy, answer, cut_reply, lose_reply, reset
from support.lake import Lake
from support.object_stores import property_flags
from support.program import finish
from support.storage_shell import assert_no_secret

S3_ONLY = pytest.mark.parametrize("store", ["s3"], indirect=True)
SMALL_PARTS = {
    "s3.multipart.part-size-bytes": 5 << 20,
    "adls.write.block-size-bytes": 5 << 20,
    "gcs.channel.write.chunk-size-bytes": 5 << 20,
}


class WholeFileIO(PyArrowFileIO):
    """Reads each file in one piece, as PyArrow's ranged reads hang on the GCS emulator."""

    def new_input(self, location):
        file = super().new_input(location)
        stream = file.open
        file.open = lambda seekable=True: pa.BufferReader(stream(seekable=False).read())
        return file


@pytest.fixture(params=["s3", "azure", "gcs"])
def store(request):
    return request.getfixturevalue(f"{request.param}_server")


@pytest.fixture
def lake(store, tmp_path):
    # PyArrow takes an Azure container only by its bare name.
    prefix = store.new_prefix().replace(f"@{getattr(store, 'host', '')}", "")
    properties = store.properties | {"py-io-impl": f"{__name__}.WholeFileIO"}
    return Lake(tmp_path / "lake", warehouse=prefix + "warehouse", properties=properties)


@pytest.fixture
def proxy(store, cleanup):
    return cleanup(FaultProxy(store.url))


@pytest.fixture
def sinter(driver, lake, store, proxy):
    properties = store.properties_via(proxy.url) | SMALL_PARTS
    return driver("sinter", *lake.flags, *property_flags(properties))


def batches(count, noise_bytes=8, kinds=("a",)):
    rng = random.Random(count)
    return [
        pa.table(
            {
                "id": range(number * 100, number * 100 + 100),
                "kind": [kinds[row % len(kinds)] for row in range(100)],
                "noise": [rng.randbytes(noise_bytes) for _ in range(100)],
            }
        )
        for number in range(count)
    ]


def test_compacts_awkward_partitions_with_one_request_per_input(lake, sinter, proxy):
    kinds = ["a b+c/d", "100% #?", "\N{ROCKET}*[1]"]
    write_batches(None, lake, batches(5, kinds=kinds), partition_by=[("kind", "identity")])
    names = [path.rpartition("/")[2] for path in paths(lake)]
    with reads_the_same(lake, filters=[("kind", "=", kinds[1])]):
        rewrite(sinter)
    assert len(paths(lake)) == len(kinds)
    assert sum(len(proxy.received(f"^(GET|HEAD) .*{name}")) for name in set(names)) == len(names)


def test_expiry_and_orphan_removal_leave_exactly_what_is_used(lake, store, sinter):
    write_batches(None, lake, batches(5))
    assert_cleans_up(sinter, lake, TABLE, store)


def test_loses_nothing_through_a_stream_of_faults(lake, sinter, proxy):
    write_batches(None, lake, batches(6, noise_bytes=20_000))
    spoilt = set()
    faults = [answer(503), reset(), cut_reply(), lose_reply(), lose_reply(500)]

    def spoil_first_attempt(request, forward):
        identity = (request.method, request.target, request.headers.get("content-range"))
        if identity in spoilt:
            return forward(request)
        spoilt.add(identity)
        # The GCS emulator, unlike GCS, refuses a chunk that it has already.
        choices = faults[:2] if "upload_id" in request.query else faults
        return choices[len(spoilt) % len(choices)](request, forward)

    proxy.inject("", spoil_first_attempt, ALWAYS)
    with reads_the_same(lake):
        rewrite(sinter, "--verify", "full")
    assert len(paths(lake)) == 1 and len(spoilt) > 3 * len(faults)


@S3_ONLY
@pytest.mark.parametrize("refused", [r"^GET .*\.parquet", r"^(PUT|POST) .*\.avro"])
def test_a_refusal_commits_nothing_and_leaves_nothing(lake, store, sinter, proxy, refused):
    write_batches(None, lake, batches(5))
    before = store.paths(lake.warehouse + "/"), lake.table(TABLE).metadata_location
    proxy.inject(refused, answer(403), ALWAYS)
    result = sinter("compact", TABLE, status=1)
    printed = result.stdout + result.stderr
    assert "answered 403" in printed and proxy.url in printed
    assert_no_secret(printed + sinter("runs", "--json").stdout)
    assert (store.paths(lake.warehouse + "/"), lake.table(TABLE).metadata_location) == before


@S3_ONLY
def test_an_interrupt_aborts_the_upload_without_waiting_for_the_store(lake, store, sinter, proxy):
    write_batches(None, lake, batches(6, noise_bytes=20_000))
    before = store.paths(lake.warehouse + "/")
    uploading, released = threading.Event(), threading.Event()

    def hang(request, forward):
        uploading.set()
        released.wait()
        return reset()(request, forward)

    proxy.inject("partNumber", hang, ALWAYS)
    process = sinter.start("compact", TABLE)
    assert uploading.wait(60)
    process.send_signal(signal.SIGINT)
    assert finish(process, status=None, timeout_seconds=40).returncode != 0
    released.set()
    assert store.uploads(lake.warehouse) == [] and store.paths(lake.warehouse + "/") == before
