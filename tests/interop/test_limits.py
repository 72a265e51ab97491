"""Input beyond the limits of docs/limits.md, and places that cannot be written."""

import io
import json
import os
import re
import struct
import zlib

import fastavro
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import deps
from support.lake import local_path
from support.lean_table import FIELDS, fragmented

GIB = 2**30
# Each bomb unpacks to gigabytes. The sanitizer ends a process that takes the bait.
CAPPED = {"env": {"ASAN_OPTIONS": "hard_rss_limit_mb=700:quarantine_size_mb=16"}}
LIMIT = ["--memory-limit", "64MiB"]


def deflate_bomb():
    packer = zlib.compressobj(9, wbits=-15)
    mebibyte = packer.compress(b" " * 2**20) + packer.flush(zlib.Z_FULL_FLUSH)
    return mebibyte * 5000 + packer.flush()


def gzip_bomb():
    return b"\x1f\x8b\x08" + bytes(7) + deflate_bomb() + bytes(8)


def zstd_bomb():
    def block(last):
        return (2**17 << 3 | 2 | last).to_bytes(3, "little") + b" "

    return b"\x28\xb5\x2f\xfd\x00\x58" + block(0) * 40_000 + block(1)


def avro_long(value):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, "long", value)
    return out.getvalue()


def avro_file(schema, codec="null", block=b""):
    def sized(data):
        return avro_long(len(data)) + data

    pairs = [b"avro.schema", schema.encode(), b"avro.codec", codec.encode()]
    header = b"Obj\x01" + avro_long(2) + b"".join(map(sized, pairs)) + avro_long(0) + bytes(16)
    return header + avro_long(1) + sized(block) + bytes(16)


def own_schema(path):
    with path.open("rb") as file:
        return fastavro.reader(file).metadata["avro.schema"]


def nested_iceberg_schema(path):
    kind = "int"
    for number in range(101):
        kind = {
            "type": "list",
            "element-id": 10 + number,
            "element": kind,
            "element-required": True,
        }
    deep = {"id": 5, "name": "deep", "type": kind, "required": False}
    schemas = [{"type": "struct", "schema-id": 0, "fields": [*FIELDS, deep]}]
    return json.dumps(json.loads(path.read_text()) | {"schemas": schemas}).encode()


def nested_metadata(path, depth):
    lists = depth - 1
    return b'{"deep":' + b"[" * lists + b"]" * lists + b"," + path.read_bytes().lstrip()[1:]


def nested_avro_schema(path):
    kind = "int"
    for _ in range(33):
        kind = {"type": "array", "items": kind}
    schema = json.loads(own_schema(path))
    schema["fields"].append({"name": "deep", "type": kind})
    return avro_file(json.dumps(schema))


def doubling_avro_schema(path):
    schema, kind = json.loads(own_schema(path)), "int"
    for level in range(25):
        fields = [{"name": "a", "type": kind}, {"name": "b", "type": kind}]
        record = {"type": "record", "name": f"level{level}", "fields": fields}
        schema["fields"].append({"name": f"field{level}", "type": record})
        kind = record["name"]
    return avro_file(json.dumps(schema))


def nested_parquet(_):
    column = pa.array(range(10))
    for _ in range(201):
        column = pa.StructArray.from_arrays([column], ["inner"])
    sink = io.BytesIO()
    pq.write_table(pa.table({"deep": column}), sink, store_schema=False)
    return sink.getvalue()


def parquet_with_footer(footer, claimed=None):
    return b"PAR1" + footer + struct.pack("<I", claimed or len(footer)) + b"PAR1"


MEMORY = "out of memory.*raise --memory-limit"
# The file to replace, what to put there, and the words that the error must have.
FILES = {
    "metadata bomb": ("metadata", lambda _: gzip_bomb(), MEMORY),
    "metadata of brackets": ("metadata", lambda _: b'{"a":' + b"[" * 10**6, "deep|depth"),
    "deep metadata": ("metadata", lambda p: nested_metadata(p, 2049), "deep|depth"),
    "deep table schema": ("metadata", nested_iceberg_schema, "100"),
    "deflate bomb": ("list", lambda p: avro_file(own_schema(p), "deflate", deflate_bomb()), MEMORY),
    "zstd bomb": ("manifest", lambda p: avro_file(own_schema(p), "zstandard", zstd_bomb()), MEMORY),
    "snappy claim": (
        "manifest",
        lambda p: avro_file(own_schema(p), "snappy", b"\xff\xff\xff\xff\x0f" + bytes(9)),
        "snappy|memory",
    ),
    "long Avro schema": ("list", lambda p: avro_file(own_schema(p) + " " * 2**20), "schema"),
    "deep Avro schema": ("list", nested_avro_schema, "32"),
    "doubling Avro schema": ("list", doubling_avro_schema, "20,?000"),
    "footer claim": ("data", lambda _: parquet_with_footer(bytes(50), GIB), "footer"),
    "footer of structs": ("data", lambda _: parquet_with_footer(b"\xfc" * 10**6), "deep|nest"),
    "footer list claim": (
        "data",
        lambda _: parquet_with_footer(b"\x29\xfc\xff\xff\xff\xff\x07" + bytes(9)),
        "damaged",
    ),
    "deep Parquet schema": ("data", nested_parquet, "200"),
}


def plant(lake, which, make):
    table = fragmented(lake)
    if which == "data":  # Its manifest entry must give its true size.
        (file,) = table.data_files([table.scan()[0].values])
        size = local_path(file.path).write_bytes(make(None))
        table.commit("append", [file.replace(file_size_in_bytes=size)])
        path = local_path(file.path)
    else:
        places = {
            "metadata": table.metadata_location,
            "list": table.head()["manifest-list"],
            "manifest": table.manifests(table.head())[0]["manifest_path"],
        }
        path = local_path(places[which])
        path.write_bytes(make(path))
    return path


@pytest.mark.parametrize("case", FILES)
def test_a_file_beyond_a_limit_is_named_and_nothing_changes(lake, sinter, case):
    which, make, words = FILES[case]
    path = plant(lake, which, make)
    before = lake.stored_files()

    (receipt,) = sinter.json("compact", "db.t", *LIMIT, status=1, **CAPPED)["tables"]
    assert re.search(f"{path.name}.*({words})", receipt["error"]), receipt["error"]
    assert lake.stored_files() == before


def test_metadata_nested_as_deep_as_the_limit_is_read(lake, sinter):
    plant(lake, "metadata", lambda path: nested_metadata(path, 2048))
    assert sinter.json("compact", "db.t")["tables"][0]["status"] == "done"


@pytest.mark.skipif(psutil.virtual_memory().total < 12 * GIB, reason="unpacks gigabytes")
@pytest.mark.parametrize(("case", "limit"), [("metadata bomb", 2 * GIB), ("zstd bomb", GIB)])
def test_a_bomb_stops_at_its_own_limit_when_memory_abounds(lake, sinter, case, limit):
    path = plant(lake, *FILES[case][:2])
    capped = {"ASAN_OPTIONS": f"hard_rss_limit_mb={3 * limit >> 20}:quarantine_size_mb=16"}
    result = sinter.json("compact", "db.t", "--memory-limit", "64GiB", status=1, env=capped)
    error = result["tables"][0]["error"]
    assert path.name in error and str(limit) in error, error


def write_sparse(path, head, tail, gap=GIB):
    with path.open("wb") as file:
        file.write(head)
        file.seek(gap)
        return gap + file.write(tail)


def test_a_parquet_footer_beyond_its_limit_is_not_read(lake, sinter):
    table = fragmented(lake)
    (file,) = table.data_files([table.scan()[0].values])
    size = write_sparse(local_path(file.path), b"PAR1", struct.pack("<I", GIB // 2 + 1) + b"PAR1")
    table.commit("append", [file.replace(file_size_in_bytes=size)])
    assert "over 512 MiB" in sinter("verify", "db.t", *LIMIT, status=1, **CAPPED).stdout


def test_a_puffin_footer_beyond_its_limit_is_not_read(driver, tmp_path):
    write_sparse(tmp_path / "big", b"PFA1", struct.pack("<II", GIB // 4 + 1, 0) + b"PFA1")
    copy = "copy-puffin", tmp_path / "big", tmp_path / "copy"
    assert "over 256 MiB" in driver("iceberg_format")(*copy, status=1, **CAPPED).stderr


def test_a_puffin_blob_beyond_its_limit_is_not_read(driver, tmp_path):
    blob = {"type": "big", "fields": [], "snapshot-id": 1, "sequence-number": 1}
    footer = json.dumps({"blobs": [blob | {"offset": 4, "length": 2 * GIB}]}).encode()
    tail = b"PFA1" + footer + struct.pack("<II", len(footer), 0) + b"PFA1"
    write_sparse(tmp_path / "big", b"PFA1", tail, gap=3 * GIB)
    copy = "copy-puffin", tmp_path / "big", tmp_path / "copy"
    assert f"over {2 * GIB - 1} bytes" in driver("iceberg_format")(*copy, status=1, **CAPPED).stderr


def test_tables_in_namespaces_too_deep_are_not_left_out_in_silence(lake, sinter):
    for depth in 32, 33:
        namespace = ".".join(["db"] * depth)
        lake.catalog.create_namespace(namespace)
        lake.create(f"{namespace}.t", [], pa.schema({"id": pa.int64()}))
    gap, found = sinter.json("compact", "db.*", status=1)["tables"]
    assert "over 32 deep" in gap["error"] and found["table"] == "db." * 32 + "t"


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
CONFIGS = {
    "long": ("# " + "x" * 4 * 2**20, "4 MiB"),
    "deep": ("catalogs: " + "[" * 10**5, "nested too deeply"),
    "aliases": (LAUGHS, "too many values"),
}


@pytest.mark.parametrize("case", CONFIGS)
def test_a_config_file_beyond_a_limit_is_refused(sinter, case):
    text, words = CONFIGS[case]
    (sinter.home / "sinter.yaml").write_text(text)
    result = sinter("scan", "--config", "sinter.yaml", *LIMIT, status=2, **CAPPED)
    assert re.search(f"sinter.yaml.*{words}", result.stderr)


FLAGS = {
    "deep predicate": ("--where", "(" * 50_000 + "key = 1" + ")" * 50_000, "100"),
    "long order": ("--sort-by", "key" + " " * 9000 + ", serial", "8,?192|8 KiB"),
    "many sort keys": ("--sort-by", ",".join(f"bucket({n + 2}, key)" for n in range(33)), "32"),
    "many curve keys": ("--zorder-by", ",".join(f"bucket({n + 2}, key)" for n in range(9)), "8"),
    "many threads": ("--threads", "1025", "1024"),
}


@pytest.mark.parametrize("case", FLAGS)
def test_a_flag_beyond_a_limit_is_refused(lake, sinter, case):
    flag, value, words = FLAGS[case]
    fragmented(lake)
    result = sinter("compact", "db.t", flag, value, *LIMIT, status=2, **CAPPED)
    assert re.search(rf"\b({words})\b", result.stdout + result.stderr)


@pytest.mark.parametrize("bomb", [gzip_bomb, zstd_bomb])
def test_a_query_log_that_is_a_bomb_is_refused(sinter, bomb):
    (sinter.home / "log").write_bytes(bomb())
    result = sinter("workload", "import", "log", *LIMIT, status=1, **CAPPED)
    assert re.search("log.*memory", result.stdout + result.stderr)


@pytest.mark.skipif(psutil.virtual_memory().total < 20 * GIB, reason="unpacks gigabytes")
def test_a_query_log_stops_at_its_own_limit_when_memory_abounds(sinter):
    (sinter.home / "log").write_bytes(zstd_bomb())
    capped = {"ASAN_OPTIONS": "hard_rss_limit_mb=10240:quarantine_size_mb=16"}
    result = sinter("workload", "import", "log", "--memory-limit", "64GiB", status=1, env=capped)
    assert re.search(f"log.*zstd -dc.*{4 * GIB}", result.stdout + result.stderr)


@pytest.fixture
def unprivileged():
    """Options under which file modes bind root too."""
    if os.geteuid() != 0:
        return {}
    setpriv = deps.program("setpriv", "util-linux")
    return {"under": [setpriv, "--bounding-set=-dac_override", "--inh-caps=-dac_override"]}


@pytest.mark.parametrize("place", ["warehouse/db/t/data", "warehouse/db/t/metadata", "", "state"])
def test_a_read_only_folder_is_named_and_nothing_changes(
    lake, driver, unprivileged, request, place
):
    table, folder = fragmented(lake), lake.directory / place
    (lake.directory / "state").mkdir()
    before = lake.stored_files(), table.metadata_location
    folder.chmod(0o555)
    request.addfinalizer(lambda: folder.chmod(0o755))

    sinter = driver("sinter", *lake.flags, "--state", lake.directory / "state")
    result = sinter("compact", "db.t", status=1, **unprivileged)
    told = result.stdout + result.stderr
    assert str(folder) in told and re.search("(?i)permission|read-?only|writable", told), told
    assert (lake.stored_files(), table.refresh().metadata_location) == before
