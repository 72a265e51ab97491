"""Object stores behind a proxy that spoils requests: no byte is lost, and no failure is hidden."""

import random
import threading
from dataclasses import replace

import pytest

from support.fault_proxy import ALWAYS, FaultProxy, answer, cut_reply, lose_reply, reset, slow_reply
from support.mock_server import Reply
from support.storage_shell import Failure

MIB = 1 << 20
LARGE = random.Random(1).randbytes(11 * MIB)
SETTINGS = {
    "s3.multipart.part-size-bytes": str(5 * MIB),
    "gcs.channel.write.chunk-size-bytes": str(5 * MIB),
    "adls.write.block-size-bytes": str(5 * MIB),
}
PART = r"^PUT .*(partNumber|blockid|upload_id)="
PUBLISH = r"^POST .*uploadId=|comp=blocklist"
FAULTS = {
    "503": answer(503),
    "reset": reset(),
    "reply lost": lose_reply(),
    "500 after effect": lose_reply(500),
}


def retries(count):
    return {f"{service}.max-retries": str(count) for service in ("s3", "gcs", "adls")}


def stores(*names):
    return pytest.mark.parametrize("store", names, indirect=True)


@pytest.fixture(params=["s3", "azure", "gcs"])
def store(request):
    return request.getfixturevalue(f"{request.param}_server")


@pytest.fixture
def proxy(store, cleanup):
    return cleanup(FaultProxy(store.url))


@pytest.fixture
def connect(store, proxy, open_shell):
    def connect(properties=None, **options):
        return open_shell(
            store.properties_via(proxy.url) | SETTINGS | (properties or {}), **options
        )

    return connect


@pytest.fixture
def prefix(store):
    return store.new_prefix()


@pytest.mark.parametrize("fault", FAULTS)
def test_a_small_file_survives_a_fault_in_each_request(store, proxy, connect, prefix, fault):
    shell, path = connect(), prefix + "file"

    def write():
        shell.write(path, b"rows")
        return store.get(path)

    steps = [
        (write, b"rows"),
        (lambda: shell.read(path), b"rows"),
        (lambda: shell.stat(path)[0], 4),
        (lambda: set(shell.list(prefix)), {path}),
        (lambda: shell.remove(path, path + "2"), [True, True]),
    ]
    for step, expected in steps:
        injection = proxy.inject("", FAULTS[fault])
        assert step() == expected
        assert injection.hits == 1
    assert store.paths(prefix) == set()


@stores("s3", "azure")
@pytest.mark.parametrize("fault", FAULTS)
def test_an_upload_survives_faults_in_parts_and_publishing(store, proxy, connect, prefix, fault):
    injections = [proxy.inject(PART, FAULTS[fault], 2), proxy.inject(PUBLISH, FAULTS[fault])]
    connect().write(prefix + "file", LARGE)
    assert [each.hits for each in injections] == [2, 1]
    assert store.get(prefix + "file") == LARGE


@stores("s3", "azure")
def test_another_writers_file_is_not_taken_for_ours_after_a_fault(store, proxy, connect, prefix):
    store.put(prefix + "file", b"them")
    proxy.inject("^PUT", lose_reply())
    with pytest.raises(Failure, match=r"^io: .*answered 4"):
        connect().write(prefix + "file", b"ours")
    assert store.get(prefix + "file") == b"them"


def test_a_part_that_keeps_failing_publishes_nothing(store, proxy, connect, prefix):
    proxy.inject(PART, answer(500), ALWAYS, skip=1)
    shell = connect(retries(1))
    with pytest.raises(Failure, match=r"^io: writing .*file: .*answered 500"):
        shell.write(prefix + "file", LARGE)
    assert store.paths(prefix) == set()
    assert shell.call("uploads", path=prefix) == []


@stores("gcs")
def test_deleting_gives_up_on_a_store_that_is_down(proxy, connect, prefix):
    proxy.inject("", answer(503), ALWAYS)
    with pytest.raises(Failure, match=r"^io: deleting") as failure:
        connect(retries(0)).remove(*(f"{prefix}{number}" for number in range(1000)))
    assert not any(failure.value.value) and len(proxy.requests) < 100


def test_bytes_damaged_in_transit_are_never_acknowledged(store, proxy, connect, prefix):
    def flip(request, forward):
        return forward(replace(request, body=b"X" + request.body[1:]))

    proxy.inject("^(PUT|POST)", flip, ALWAYS)
    with pytest.raises(Failure, match=r"^io: .*(Digest|checksum|MD5|Md5)"):
        connect(retries(1)).write(prefix + "file", b"rows")
    assert store.paths(prefix) == set()


def test_a_cut_download_is_fetched_again(store, proxy, connect, prefix):
    data = LARGE[:500_000]
    store.put(prefix + "file", data)
    shell = connect()
    for span, expected in [((), data), ((1000, 400_000), data[1000:401_000])]:
        injection = proxy.inject("^GET", cut_reply())
        assert shell.read(prefix + "file", *span) == expected
        assert injection.hits == 1


@stores("s3")
def test_a_silent_server_is_asked_again(store, proxy, connect, prefix):
    store.put(prefix + "file", b"rows")
    proxy.inject("^GET", slow_reply(60))
    assert connect({"s3.request-timeout": "0.5"}).read(prefix + "file") == b"rows"
    assert len(proxy.requests) >= 2


@pytest.mark.parametrize("status", [401, 403])
def test_a_refusal_is_never_read_as_absence(proxy, connect, prefix, status):
    proxy.inject("", answer(status), ALWAYS)
    shell, path = connect(), prefix + "file"
    attempts = [
        lambda: shell.read(path),
        lambda: shell.stat(path),
        lambda: shell.list(prefix),
        lambda: shell.remove(path),
        lambda: shell.remove(path, path + "2"),
        lambda: shell.call("probe", path=prefix),
        lambda: shell.call("versioned", path=prefix),
    ]
    for attempt in attempts:
        with pytest.raises(
            Failure, match=rf"^denied: .*{proxy.url}.* {status}.*; check"
        ) as failure:
            attempt()
        assert not any(failure.value.value or [])


def test_a_web_page_is_not_read_as_an_empty_listing(proxy, connect, prefix):
    proxy.inject("", answer(200, "<html><body>Please sign in</body></html>"))
    with pytest.raises(Failure, match=r"^io: listing"):
        connect().list(prefix)


@pytest.mark.parametrize("offset", [0, 2])
def test_a_server_that_ignores_ranges_is_caught(proxy, connect, prefix, offset):
    proxy.inject("^GET", answer(200, b"abcd" if offset else b"abcdefgh"))
    with pytest.raises(Failure, match=r"^io: .*ignored the range"):
        connect().read(prefix + "file", offset, 4)


def test_each_failed_delete_is_reported_and_the_rest_proceed(store, proxy, connect, prefix):
    paths = [f"{prefix}{name}" for name in ("a", "locked", "c")]
    for path in paths:
        store.put(path, b"x")
    proxy.inject(r"^POST .*\?delete", answer(501))
    proxy.inject("^DELETE .*locked", answer(403))
    with pytest.raises(Failure, match=r"^denied: deleting .*locked") as failure:
        connect().remove(*paths)
    assert failure.value.value == [True, False, True]
    assert store.paths(prefix) == {prefix + "locked"}


@stores("s3", "azure")
def test_parts_travel_side_by_side(store, proxy, connect, prefix):
    all_in_flight = threading.Barrier(3, timeout=60)

    def meet(request, forward):
        all_in_flight.wait()
        return forward(request)

    proxy.inject(PART, meet, 3)
    connect().write(prefix + "file", LARGE)
    assert store.get(prefix + "file") == LARGE


@pytest.mark.parametrize(("limit_mib", "parts"), [(6, 1), (160, 2)])
def test_an_upload_holds_few_parts_when_memory_is_limited(store, connect, prefix, limit_mib, parts):
    most_used_bytes = connect(memory_limit_bytes=limit_mib * MIB).write(prefix + "file", LARGE)
    assert most_used_bytes == parts * 5 * MIB
    assert store.get(prefix + "file") == LARGE


@stores("s3")
def test_an_interrupted_job_still_cleans_up(store, connect, prefix):
    store.put(prefix + "earlier", b"x")
    shell = connect()
    shell.call("create", path=prefix + "file")
    shell.append(LARGE)
    assert len(store.uploads(prefix)) == 1
    shell.call("cancel")
    with pytest.raises(Failure, match=r"^cancelled"):
        shell.call("finish")
    assert shell.remove(prefix + "earlier") == [True]
    assert store.uploads(prefix) == [] and store.paths(prefix) == set()


@stores("s3")
def test_an_error_inside_a_200_does_not_pass_for_success(store, proxy, connect, prefix):
    def error(code):
        return answer(200, f"  <?xml version='1.0'?><Error><Code>{code}</Code></Error>")

    shell = connect()
    proxy.inject(PUBLISH, error("InternalError"))
    shell.write(prefix + "retried", LARGE)
    proxy.inject(PUBLISH, error("InvalidPart"))
    with pytest.raises(Failure, match="InvalidPart"):
        shell.write(prefix + "failed", LARGE)
    assert store.paths(prefix) == {prefix + "retried"}


@stores("gcs")
def test_a_chunk_that_was_kept_in_part_is_continued(store, proxy, connect, prefix):
    def keep_start(request, forward):
        headers = {"content-range": f"bytes 0-{MIB - 1}/*", "content-length": MIB}
        return forward(replace(request, body=request.body[:MIB], headers=request.headers | headers))

    proxy.inject(PART, keep_start)
    proxy.inject(PART, answer(503))
    connect().write(prefix + "file", LARGE)
    assert store.get(prefix + "file") == LARGE
    assert proxy.received(PART)[1].headers["content-range"] == f"bytes {MIB}-{5 * MIB - 1}/*"


@stores("gcs")
def test_gcs_is_asked_not_to_overwrite(store, proxy, connect, prefix):
    def refuse_existing(request, forward):
        exists = prefix + "file" in store.paths(prefix)
        return (
            Reply(412) if exists and request.query["ifGenerationMatch"] == "0" else forward(request)
        )

    proxy.inject("^POST", lose_reply())
    proxy.inject("^POST", refuse_existing, ALWAYS)
    shell = connect()
    shell.write(prefix + "file", b"ours")
    for data in (b"more", LARGE):
        with pytest.raises(Failure, match="answered 412"):
            shell.write(prefix + "file", data)
    assert store.get(prefix + "file") == b"ours"
