"""What every storage promises, checked against each vendor's own client."""

import random
import time

import pytest

from support.object_stores import LocalStore
from support.storage_shell import Failure

MIB = 1 << 20
SMALL_PARTS = {
    "s3.multipart.part-size-bytes": str(5 * MIB),
    "gcs.channel.write.chunk-size-bytes": str(MIB),
    "adls.write.block-size-bytes": str(MIB),
}
AWKWARD_NAMES = [
    *("a b", "a+b", "a%2Fb", "a%20b", "100%", "x#y", "x?y=z", "*", "[1]", "\N{ROCKET}", "é"),
    *("a&b", "<a>", "it's", 'say "x"', "a;b", "a:b", "a@b", "~$!,()", "day=2024-01-31T10%3A00"),
]


@pytest.fixture(params=["local", "s3", "azure", "gcs"])
def store(request, tmp_path):
    if request.param == "local":
        return LocalStore(tmp_path)
    return request.getfixturevalue(f"{request.param}_server")


@pytest.fixture
def shell(store, open_shell):
    return open_shell(store.properties | SMALL_PARTS)


@pytest.fixture
def prefix(store):
    return store.new_prefix()


def noise(size_bytes):
    return random.Random(size_bytes).randbytes(size_bytes)


@pytest.mark.parametrize("size_bytes", [0, 1, 70_000, 5 * MIB, 5 * MIB + 1, 10 * MIB])
def test_the_vendors_client_reads_what_was_written(store, shell, prefix, size_bytes):
    if size_bytes == 0 and prefix.startswith("gs:"):
        pytest.skip("the GCS emulator crashes on an empty upload")
    path, data = prefix + "new/folders/file", noise(size_bytes)
    shell.write(path, data)
    assert store.get(path) == data
    assert shell.read(path) == data
    assert shell.stat(path)[0] == size_bytes


def test_reads_ranges_of_what_the_vendors_client_wrote(store, shell, prefix):
    path, data = prefix + "file", noise(300_000)
    store.put(path, data)
    for offset, size in [(0, 1), (0, 300_000), (299_999, 1), (1234, 200_000), (5, 0)]:
        assert shell.read(path, offset, size) == data[offset : offset + size]
    for offset, size in [(0, 300_001), (299_999, 2), (300_000, 1), (400_000, 10)]:
        with pytest.raises(Failure, match=r"^corrupt: .*file.*truncated"):
            shell.read(path, offset, size)


def test_a_missing_file_is_not_found(shell, prefix):
    path = prefix + "missing"
    for attempt in (shell.read, shell.stat, lambda path: shell.read(path, 0, 1)):
        with pytest.raises(Failure, match=r"^not_found: .*missing"):
            attempt(path)


@pytest.mark.parametrize("size_bytes", [10, 6 * MIB])
def test_an_unfinished_file_never_appears(store, shell, prefix, size_bytes):
    shell.call("create", path=prefix + "file")
    shell.append(noise(size_bytes))
    shell.call("finish", abandon=True)
    assert store.paths(prefix) == set()
    assert shell.call("uploads", path=prefix) == []


@pytest.mark.parametrize("store", ["local", "s3", "azure"], indirect=True)
@pytest.mark.parametrize("size_bytes", [10, 6 * MIB])
def test_an_existing_file_is_never_replaced(store, shell, prefix, size_bytes):
    store.put(prefix + "file", b"precious")
    with pytest.raises(Failure, match=r"^io: writing .*file"):
        shell.write(prefix + "file", noise(size_bytes))
    assert store.get(prefix + "file") == b"precious"


def test_listing_gives_sizes_and_times_and_leaves_siblings_out(store, shell, prefix):
    inside = {prefix + "orders/a": b"1", prefix + "orders/data/day=1/b": b"22"}
    for path, data in (inside | {prefix + "orders_old/c": b"333"}).items():
        store.put(path, data)
    listed = shell.list(prefix + "orders/")
    assert {path: size for path, (size, _) in listed.items()} == {
        path: len(data) for path, data in inside.items()
    }
    for path, (_, modified_ms) in listed.items():
        assert modified_ms == pytest.approx(time.time() * 1000, abs=120_000)
        assert shell.stat(path)[1] == pytest.approx(modified_ms, abs=1000)
    assert shell.list(prefix + "nothing/") == {}


def test_awkward_names_are_kept_byte_for_byte(store, shell, prefix):
    ours = [f"{prefix}ours/{name}/{name}.parquet" for name in AWKWARD_NAMES]
    theirs = [f"{prefix}theirs/{name}/{name}.parquet" for name in AWKWARD_NAMES]
    shell.call("many", paths=ours, writes=True)
    for path in theirs:
        store.put(path, path.encode())
    shell.call("many", paths=theirs)
    assert store.paths(prefix) == set(shell.list(prefix)) == {*ours, *theirs}
    for path in ours:
        assert set(shell.list(path.rpartition("/")[0] + "/")) == {path}

    assert shell.remove(*ours[::2]) == [True] * len(ours[::2])
    assert store.paths(prefix) == {*ours[1::2], *theirs}
    for path in ours[1::2]:
        assert shell.remove(path) == [True]
    assert store.paths(prefix) == set(theirs)


def test_removing_what_is_already_gone_succeeds(store, shell, prefix):
    store.put(prefix + "there", b"x")
    assert shell.remove(prefix + "gone", prefix + "there", prefix + "there") == [True] * 3
    assert shell.remove(prefix + "gone") == [True]
    assert shell.remove() == []
    assert store.paths(prefix) == set()


def test_a_bad_path_does_not_stop_other_removals(store, shell, prefix):
    store.put(prefix + "file", b"x")
    with pytest.raises(Failure, match=r"^unsupported: hdfs://node/f") as failure:
        shell.remove("hdfs://node/f", prefix + "file", prefix.rsplit("/", 2)[0] + "/")
    assert failure.value.value == [False, True, False]
    assert store.paths(prefix) == set()


def test_a_probe_tells_readable_from_not_found(store, shell, prefix):
    store.put(prefix + "file", b"x")
    store.put(prefix + "empty", b"")
    for path in (prefix, prefix + "file", prefix + "empty"):
        shell.call("probe", path=path)
    nowhere = store.root_of("no-such-bucket")
    for path in (prefix + "missing", prefix + "missing/", nowhere, nowhere + "file"):
        with pytest.raises(Failure, match=r"^not_found"):
            shell.call("probe", path=path)


def test_a_plain_bucket_is_not_versioned(store, shell, prefix):
    store.put(prefix + "file", b"x")
    assert shell.call("versioned", path=prefix) is False


def test_a_file_beyond_the_memory_limit_is_refused(store, open_shell, prefix):
    store.put(prefix + "file", noise(2 * MIB))
    with pytest.raises(Failure, match=r"^over_budget: reading .*file.*--memory-limit"):
        open_shell(store.properties, memory_limit_bytes=MIB).read(prefix + "file")


def test_every_scheme_of_a_store_reaches_the_same_files(store, shell, prefix):
    store.put(prefix + "file", b"x")
    scheme, rest = prefix.split("://")
    others = {
        "file": ["", "file:", "file://localhost"],
        "s3": ["s3a://", "s3n://", "S3://"],
        "gs": ["gcs://"],
        "abfss": ["abfs://", "wasb://", "wasbs://"],
    }
    for start in others[scheme]:
        assert set(shell.list(start + rest)) == {start + rest + "file"}
        assert shell.read(start + rest + "file") == b"x"
