"""Compaction writes files and metrics as the table's properties say."""

import gzip
import itertools
import json
import math
import re
import struct

import pyarrow as pa
import pytest

from support.compaction import TABLE, footers, paths, reads_the_same, rewrite
from support.lake import Lake, local_path
from support.samples import SCHEMA, sample


def table_with(lake, properties, batches=None):
    """The properties are set after the inputs are written, so copying those will not do."""
    if batches is None:
        ranges = [range(first, first + 4000) for first in range(0, 20_000, 4000)]
        batches = [
            pa.table({"id": ids, "note": [f"a long and wordy note {n % 3000:04}" for n in ids]})
            for ids in ranges
        ]
    lake.create(TABLE, batches).transaction().set_properties(properties).commit_transaction()


def compact_to_one_file(sinter, lake, **engines):
    with reads_the_same(lake, **engines):
        rewrite(sinter, "--rewrite-all")
    (file,) = lake.data_files(TABLE)
    assert file.file_size_in_bytes == local_path(file.file_path).stat().st_size
    return file


def chunks(lake, column):
    (footer,) = footers(lake)
    return [footer.row_group(n).column(column) for n in range(footer.num_row_groups)]


@pytest.mark.parametrize("codec", ["zstd", "gzip", "snappy", "lz4", "brotli", "uncompressed"])
def test_codec_is_the_tables(sinter, lake, duck, codec):
    table_with(lake, {"write.parquet.compression-codec": codec})
    compact_to_one_file(sinter, lake)
    query = "SELECT DISTINCT compression FROM parquet_metadata(?)"
    ((found,),) = duck.rows(query, *(str(local_path(path)) for path in paths(lake)))
    assert found.removesuffix("_RAW") == codec.upper()


@pytest.mark.parametrize(("stored", "written"), [("zstd", "ZSTD"), ("snappy", "GZIP")])
def test_table_without_a_codec_keeps_zstd_and_else_gets_gzip(sinter, lake, stored, written):
    key = "write.parquet.compression-codec"
    table = lake.create(TABLE, [pa.table({"id": [1]})] * 2, properties={key: stored})
    table.transaction().remove_properties(key).commit_transaction()
    compact_to_one_file(sinter, lake)
    assert [chunk.compression for chunk in chunks(lake, 0)] == [written]


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "uncompressed"])
def test_java_reads_each_codec(sinter, lake, spark, trino, codec):
    table_with(lake, {"write.parquet.compression-codec": codec}, [pa.table({"id": range(999)})] * 2)
    compact_to_one_file(sinter, lake, spark=spark, trino=trino)


def test_compression_level_is_the_tables(sinter, lake):
    table_with(lake, {})
    sizes = []
    for level in "-50", "9":
        properties = {
            "write.parquet.compression-codec": "zstd",
            "write.parquet.compression-level": level,
        }
        # Going through another codec leaves no page that could be copied.
        for each in {"write.parquet.compression-codec": "snappy"}, properties:
            lake.table(TABLE).transaction().set_properties(each).commit_transaction()
            file = compact_to_one_file(sinter, lake)
        sizes.append(file.file_size_in_bytes)
    assert sizes[1] < sizes[0] * 0.8


def test_row_groups_have_the_configured_size(sinter, lake):
    limit = 40_000
    properties = {"write.parquet.compression-codec": "uncompressed"}
    table_with(lake, properties | {"write.parquet.row-group-size-bytes": limit})
    file = compact_to_one_file(sinter, lake)

    sizes = [end - start for start, end in itertools.pairwise(file.split_offsets)]
    assert len(sizes) > 3
    assert all(limit / 2 < size < limit * 1.5 for size in sizes), sizes
    starts = [chunk.dictionary_page_offset or chunk.data_page_offset for chunk in chunks(lake, 0)]
    assert file.split_offsets == starts


def page_row_counts(spark, path, column):
    """Read from the offset index by parquet-java."""
    parquet = spark.jvm.org.apache.parquet
    hadoop = spark.session._jsc.hadoopConfiguration()
    file = parquet.hadoop.util.HadoopInputFile.fromPath(
        spark.jvm.org.apache.hadoop.fs.Path(path), hadoop
    )
    reader = parquet.hadoop.ParquetFileReader.open(file)
    (group,) = reader.getRowGroups()
    chunk = group.getColumns()[column]
    assert reader.readColumnIndex(chunk) is not None
    index = reader.readOffsetIndex(chunk)
    reader.close()
    starts = [index.getFirstRowIndex(page) for page in range(index.getPageCount())]
    return [end - start for start, end in itertools.pairwise([*starts, group.getRowCount()])]


@pytest.mark.parametrize(
    ("limit", "most_rows"),
    [({"write.parquet.page-row-limit": 500}, 500), ({"write.parquet.page-size-bytes": 8000}, 1500)],
)
def test_pages_have_the_configured_size(sinter, lake, spark, limit, most_rows):
    table_with(lake, limit | {"write.parquet.dict-size-bytes": 1000})
    counts = page_row_counts(spark, compact_to_one_file(sinter, lake).file_path, column=0)
    assert sum(counts) == 20_000
    assert most_rows / 3 < max(counts) <= most_rows


@pytest.mark.parametrize("limit", [2_000_000, 10_000])
def test_dictionary_stays_within_its_limit(sinter, lake, limit):
    properties = {"write.parquet.compression-codec": "uncompressed"}
    table_with(lake, properties | {"write.parquet.dict-size-bytes": limit})
    compact_to_one_file(sinter, lake)

    (chunk,) = chunks(lake, 1)
    size = chunk.data_page_offset - chunk.dictionary_page_offset if chunk.has_dictionary_page else 0
    whole_dictionary, page_header = 3000 * 30, 100
    assert size < limit + page_header
    assert (size >= whole_dictionary) == (limit > whole_dictionary)


def test_bloom_filter_is_written_for_the_chosen_column(sinter, lake, spark, duck):
    properties = {"write.parquet.bloom-filter-enabled.column.note": "true"}
    table_with(lake, properties | {"write.parquet.dict-size-bytes": 1000})
    filters = [("note", "=", f"a long and wordy note {number:04}") for number in (0, 1234, 2999)]
    file = compact_to_one_file(sinter, lake, spark=spark, duck=duck, filters=filters)

    def excludes(column, value):
        probe = "SELECT bloom_filter_excludes FROM parquet_bloom_probe(?, ?, ?)"
        return duck.rows(probe, str(local_path(file.file_path)), column, value) == [(True,)]

    assert sum(excludes("note", f"absent {number}") for number in range(40)) > 35
    assert not excludes("id", -1)


def test_metrics_follow_each_columns_mode(sinter, lake):
    modes = {
        "plain": None,
        "none": "none",
        "counts": "counts",
        "short": "truncate(2)",
        "all": "full",
    }
    properties = {f"write.metadata.metrics.column.{k}": mode for k, mode in modes.items() if mode}
    low, high = "abcdefghijklmnopqrstuvwxyz", "bcdefghijklmnopqrstuvwxyz"
    batches = [pa.table(dict.fromkeys(modes, [value, None])) for value in (high, low)]
    table_with(lake, properties, batches)

    file = compact_to_one_file(sinter, lake)

    assert dict(file.value_counts) == {1: 4, 3: 4, 4: 4, 5: 4}
    assert dict(file.null_value_counts) == {1: 2, 3: 2, 4: 2, 5: 2}
    assert dict(file.lower_bounds) == {1: b"abcdefghijklmnop", 4: b"ab", 5: low.encode()}
    assert dict(file.upper_bounds) == {1: b"bcdefghijklmnopr", 4: b"bd", 5: high.encode()}


def test_metrics_of_every_type_match_javas(sinter, lake, spark):
    columns = [name for name in SCHEMA.names if name != "clock"]
    table_with(lake, {}, [sample(range(first, first + 100), columns) for first in (0, 100)])
    lake.catalog.create_table("db.java", lake.table(TABLE).schema())
    spark.sql(f"INSERT INTO db.java SELECT /*+ COALESCE(1) */ * FROM {TABLE}")

    ours = compact_to_one_file(sinter, lake)

    (javas,) = lake.data_files("db.java")
    counts = ["value_counts", "null_value_counts", "nan_value_counts"]
    for metric in [*counts, "lower_bounds", "upper_bounds"]:
        assert dict(getattr(ours, metric)) == dict(getattr(javas, metric)), metric


LAST = "\U0010ffff"


@pytest.mark.parametrize(
    ("value", "lower", "upper"),
    [
        ("a" * 15 + "€z", "a" * 15 + "€", "a" * 15 + "\u20ad"),
        (LAST * 17, LAST * 16, None),
        ("a" * 14 + "b" + LAST * 2, "a" * 14 + "b" + LAST, "a" * 14 + "c"),
        ("a" * 15 + "\ud7ffz", "a" * 15 + "\ud7ff", "a" * 15 + "\ue000"),
        ("é" * 16, "é" * 16, "é" * 16),
        ("z" * 3_000_000, "z" * 16, "z" * 15 + "{"),
    ],
    ids=["wide character", "no successor", "carry", "surrogates", "exact fit", "very long"],
)
def test_string_bounds_are_cut_between_characters(sinter, lake, value, lower, upper):
    # The inputs carry no bounds: PyIceberg cannot make all of these, and ours must not need them.
    batch = pa.table({"alone": [value], "mixed": [value]})
    other = pa.table({"alone": [value], "mixed": ["A"]})
    table = lake.create(
        TABLE, [batch, other], properties={"write.metadata.metrics.default": "none"}
    )
    table.transaction().remove_properties("write.metadata.metrics.default").commit_transaction()

    file = compact_to_one_file(sinter, lake)

    assert dict(file.lower_bounds) == {1: lower.encode(), 2: b"A"}
    assert dict(file.upper_bounds or {}) == (dict.fromkeys([1, 2], upper.encode()) if upper else {})


@pytest.mark.parametrize(("kind", "layout"), [(pa.float32(), "<f"), (pa.float64(), "<d")])
@pytest.mark.parametrize(
    ("files", "bounds"),
    [
        ([[math.nan, 1.0], [math.nan]], (1.0, 1.0)),
        ([[math.nan], [math.nan, None]], None),
        ([[0.0], [-0.0], [0.0]], (-0.0, 0.0)),
        ([[math.nan, -math.inf], [math.inf]], (-math.inf, math.inf)),
    ],
)
def test_nan_is_counted_and_left_out_of_bounds(sinter, lake, kind, layout, files, bounds):
    table_with(lake, {}, [pa.table({"x": pa.array(values, kind)}) for values in files])

    file = compact_to_one_file(sinter, lake)

    nan_count = sum(value is not None and math.isnan(value) for each in files for value in each)
    assert dict(file.nan_value_counts) == {1: nan_count}
    found = [dict(each or {}).get(1) for each in (file.lower_bounds, file.upper_bounds)]
    assert found == ([struct.pack(layout, each) for each in bounds] if bounds else [None, None])


def test_an_unreadable_size_fails_the_table_and_is_not_wrong_usage(sinter, lake):
    table_with(lake, {"write.target-file-size-bytes": "512MB"}, [pa.table({"id": [1]})])
    assert "write.target-file-size-bytes: '512MB'" in rewrite(sinter, outcome="failed")["error"]


def test_new_files_go_to_the_configured_directories(sinter, lake):
    data, metadata = f"{lake.warehouse}/elsewhere/data", f"{lake.warehouse}/elsewhere/meta"
    table_with(lake, {"write.data.path": data, "write.metadata.path": f"{metadata}/"})
    stored = lake.stored_files()

    compact_to_one_file(sinter, lake)

    places = {(path.suffix, f"file://{path.parent}") for path in lake.stored_files() - stored}
    assert places == {(".parquet", data), (".avro", metadata), (".json", metadata)}


def test_an_empty_path_means_the_default_directory(sinter, lake):
    table_with(lake, {"write.data.path": ""}, [pa.table({"id": [1]})] * 2)
    path = compact_to_one_file(sinter, lake).file_path
    assert path.startswith(f"{lake.table(TABLE).location()}/data/")


def test_no_file_is_committed_under_the_working_directory(sinter, lake):
    table_with(lake, {"write.data.path": "bucket/data"}, [pa.table({"id": [1]})])
    receipt = rewrite(sinter, "--rewrite-all", outcome="skipped")
    assert "'bucket/data' is relative" in receipt["skipped"][0]["reason"]
    assert not (sinter.home / "bucket").exists()


def test_object_storage_layout_puts_hash_directories_first(sinter, lake):
    data = f"{lake.warehouse}/shared"
    table_with(lake, {"write.object-storage.enabled": "true", "write.data.path": data})
    path = local_path(compact_to_one_file(sinter, lake).file_path).relative_to(local_path(data))
    assert re.fullmatch(r"([01]{4}/){3}[01]{8}/db/t/[^/]+\.parquet", str(path))


def test_metadata_log_is_trimmed(sinter, lake):
    table_with(lake, {"write.metadata.previous-versions-max": "2"})
    before = lake.table(TABLE)
    compact_to_one_file(sinter, lake)
    log = [entry.metadata_file for entry in lake.table(TABLE).metadata.metadata_log]
    assert log == [before.metadata.metadata_log[-1].metadata_file, before.metadata_location]


def test_gzipped_metadata_is_read_and_written(sinter, lake, spark):
    spark.sql(
        f"CREATE TABLE {TABLE} (id bigint)"
        " TBLPROPERTIES ('write.metadata.compression-codec' = 'gzip')",
        *[f"INSERT INTO {TABLE} VALUES ({number})" for number in (1, 2)],
    )
    compact_to_one_file(sinter, lake, spark=spark)
    path = local_path(lake.table(TABLE).metadata_location)
    assert path.name.endswith(".gz.metadata.json")
    assert len(json.loads(gzip.decompress(path.read_bytes()))["snapshots"]) == 3


@pytest.mark.parametrize("warehouse", ["wh", "./wh", "file://wh", "file://./wh"])
def test_relative_warehouse_is_found_from_the_writers_directory(driver, monkeypatch, warehouse):
    sinter = driver("sinter")
    monkeypatch.chdir(sinter.home)
    lake = Lake(sinter.home, warehouse=warehouse)
    sinter = sinter.with_flags(*lake.flags)
    table_with(lake, {}, [pa.table({"id": [1]})] * 2)
    with reads_the_same(lake):
        rewrite(sinter, "--rewrite-all")

    (sinter.home / "wh").rename(sinter.home / "moved")
    error = sinter("compact", TABLE, status=None).stderr
    assert "working directory" in error or "the path is relative" in error
