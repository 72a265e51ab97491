"""The Parquet layer reads what PyArrow and DuckDB write, and they read what it writes.

SINTER_PARQUET_CASES sets the number of random files, and SINTER_SEED repeats a run.
SINTER_PARQUET_CORPUS names a checkout of apache/parquet-testing to put through the layer too.
"""

import json
import math
import os
import random
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.random_tables import random_rows, random_schema, random_write_options

CASES = int(os.environ.get("SINTER_PARQUET_CASES", "150"))
CORPUS = os.environ.get("SINTER_PARQUET_CORPUS")
ROUTES = ["values", "indices", "pages"]
ONLY_DECODED = {
    "incorrect_map_schema",  # PyArrow refuses it.
    "large_string_map.brotli",  # It expands to gigabytes.
    "unknown-logical-type",  # The writer refuses it.
}


@pytest.fixture
def tool(driver):
    return driver("parquet_tool")


@pytest.fixture
def copy(tool, tmp_path):
    """Copies a file through the layer, which also audits the copy's statistics and indexes."""

    def run(source, **options):
        target = tmp_path / "copy.parquet"
        target.unlink(missing_ok=True)
        tool("copy", source, target, json.dumps(options))
        return target

    return run


@pytest.fixture
def write(tmp_path):
    def run(table, **options):
        pq.write_table(table, tmp_path / "source.parquet", **options)
        return tmp_path / "source.parquet"

    return run


def read(path):
    return pq.ParquetFile(path, page_checksum_verification=True).read()


def in_order(table):
    """Rows in a form in which NaN equals NaN and the zeros differ."""
    return [repr(row) for row in table.to_pylist()]


def column_metadata(path, column=0):
    return pq.read_metadata(path).row_group(0).column(column)


def random_copy_options(rng):
    options = {
        "route": rng.choice(ROUTES),
        "codec": rng.choice(["uncompressed", "snappy", "gzip", "brotli", "zstd", "lz4_raw", "lz4"]),
        "page_bytes": rng.choice([64, 2000, 1 << 20]),
        "page_rows": rng.choice([9, 100, 20000]),
        "dictionary_bytes": rng.choice([0, 600, 1 << 21, 1 << 21]),
        "keep_dictionary": rng.random() < 0.3,
        "bloom_max_bytes": rng.choice([0, 4096]),
        "batch_rows": rng.choice([1, 13, 500, 1 << 30]),
    }
    if options["route"] != "pages":
        options |= {"skip_rows": rng.choice([0, 0, 3, 170]), "drop_every": rng.choice([0, 2, 50])}
    return options


def surviving_rows(path, skip_rows=0, drop_every=0, **_):
    source = pq.ParquetFile(path)
    return [
        row
        for group in range(source.num_row_groups)
        for number, row in enumerate(in_order(source.read_row_group(group)))
        if number >= skip_rows and (drop_every == 0 or number % drop_every != 0)
    ]


def test_random_files_keep_their_schema_and_rows(tool, copy, write):
    first_seed = int(os.environ.get("SINTER_SEED", random.randrange(1 << 40)))
    for seed in range(first_seed, first_seed + CASES):
        print(f"SINTER_SEED={seed}")
        rng = random.Random(seed)
        nodes = random_schema(rng)
        codec = rng.choice(["none", "snappy", "gzip", "brotli", "zstd", "lz4"])
        source = write(
            random_rows(rng, nodes, rng.choice([0, 1, 40, 400, 1500])),
            store_schema=False,
            **random_write_options(rng, nodes, codec),
        )
        options = random_copy_options(rng)
        tool("audit", source)
        target = copy(source, **options)
        assert pq.ParquetFile(target).schema.equals(pq.ParquetFile(source).schema)
        assert read(target).schema.equals(read(source).schema, check_metadata=True)
        assert in_order(read(target)) == surviving_rows(source, **options), options


@pytest.mark.parametrize("route", ROUTES)
def test_rows_and_dictionaries_larger_than_a_batch_survive(copy, write, route):
    rng = random.Random(1)
    lengths = [100_000, 0, 3, 70_000] + [2] * 99_996
    table = pa.table(
        {
            "long_rows": [[None if i % 7 == 0 else str(i) for i in range(n)] for n in lengths],
            "many_keys": [rng.randrange(70_000) << 20 for _ in lengths],
            "outgrows": ["a" if i < 50_000 else f"{i:060}" for i in range(len(lengths))],
        }
    )
    target = copy(write(table), route=route, keep_dictionary=True)
    assert read(target).equals(table)
    assert "PLAIN" not in column_metadata(target, 1).encodings
    assert {"PLAIN", "PLAIN_DICTIONARY"} <= set(column_metadata(target, 2).encodings)


def test_types_that_iceberg_lacks_are_carried_too(copy, write):
    table = pa.table(
        {
            "u8": pa.array([255, 0, None], pa.uint8()),
            "u32": pa.array([2**32 - 1, 0, 5], pa.uint32()),
            "u64": pa.array([2**64 - 1, 0, 5], pa.uint64()),
            "i16": pa.array([-1, 0, 5], pa.int16()),
            "half": pa.array([1.5, -2, None], pa.float32()).cast(pa.float16()),
            "millis": pa.array([1, 2, 3], pa.time32("ms")),
            "int96": pa.array([-(10**18), 0, 10**18], pa.timestamp("ns")),
            "nothing": pa.nulls(3),
            "json": pa.array(["{}", "[1]", None], pa.json_()),
            "uuid": pa.array([b"\xff" * 16, b"\0" * 16, None], pa.uuid()),
        }
    )
    source = write(table, use_deprecated_int96_timestamps=True, store_schema=False)
    target = copy(source)
    assert pq.ParquetFile(target).schema.equals(pq.ParquetFile(source).schema)
    assert read(target).equals(read(source))
    assert column_metadata(target, 2).statistics.max == 2**64 - 1
    assert not column_metadata(target, 6).statistics.has_min_max


def test_a_dictionary_is_kept_only_where_it_pays(copy, write):
    table = pa.table({"unique": range(30_000), "repeats": [i % 9 for i in range(30_000)]})
    target = copy(write(table), route="indices")
    assert not column_metadata(target, 0).has_dictionary_page
    assert column_metadata(target, 1).has_dictionary_page


def test_a_dropped_value_leaves_no_trace_in_the_dictionary(copy, write):
    source = write(pa.table({"name": ["secret"] + ["kept"] * 99}))
    target = copy(source, route="indices", codec="uncompressed", drop_every=1000)
    assert column_metadata(target).has_dictionary_page
    assert b"secret" not in target.read_bytes()


def test_bounds_are_left_out_beside_nan_and_zeros_are_widened(copy, write):
    target = copy(write(pa.table({"nan": [1.0, math.nan], "zero": [0.0, 0.0]})))
    assert not column_metadata(target, 0).statistics.has_min_max
    assert not column_metadata(target, 0).has_column_index
    zeros = column_metadata(target, 1).statistics
    assert (repr(zeros.min), repr(zeros.max)) == ("-0.0", "0.0")


@pytest.mark.parametrize("letter", ["a", "é", "漢", "\ud7ff", "\x7f", "\U0010ffff"])
def test_long_text_has_bounds_that_are_still_text(copy, write, letter):
    text = "x" + letter * 500
    bounds = column_metadata(copy(write(pa.table({"text": [text]})))).statistics
    assert bounds.min <= text <= bounds.max
    assert len(bounds.min) < len(text) > len(bounds.max)


def test_duckdb_finds_values_in_the_bloom_filter_and_few_others(copy, write):
    table = pa.table({"key": [f"key{i}" for i in range(0, 20_000, 2)]})
    target = copy(write(table), bloom_max_bytes=1 << 20)
    assert target.stat().st_size < 100_000

    def is_excluded(number):
        probe = "SELECT bloom_filter_excludes FROM parquet_bloom_probe(?, 'key', ?)"
        return duckdb.execute(probe, [str(target), f"key{number}"]).fetchone()[0]

    assert not any(is_excluded(number) for number in range(0, 200, 2))
    assert sum(is_excluded(number) for number in range(1, 200, 2)) > 90


@pytest.mark.parametrize("version", ["V1", "V2"])
@pytest.mark.parametrize("route", ROUTES)
def test_duckdb_files_make_the_round_trip(tool, copy, tmp_path, version, route):
    source = tmp_path / "duck.parquet"
    duckdb.execute(f"""
        COPY (SELECT i, i % 7 AS small, 'text' || i AS text, nullif(i % 5, 0) / 3 AS real,
                     (i * -7)::DECIMAL(30, 2) AS wide, [i, NULL] AS list, i % 3 = 0 AS flag
              FROM range(50000) t(i)) TO '{source}' (PARQUET_VERSION {version})""")
    tool("audit", source)
    rows = "SELECT * FROM read_parquet(?)"
    copied = duckdb.execute(rows, [str(copy(source, route=route))]).fetchall()
    assert copied == duckdb.execute(rows, [str(source)]).fetchall()


def corpus_files():
    folders = [Path(CORPUS, name) for name in ("data", "shredded_variant")] if CORPUS else []
    return sorted(path for folder in folders for path in folder.rglob("*.parquet"))


@pytest.mark.skipif(not CORPUS, reason="SINTER_PARQUET_CORPUS is not set")
@pytest.mark.parametrize("source", corpus_files(), ids=lambda path: path.name)
def test_the_apache_corpus_reads_as_in_pyarrow(tool, copy, source):
    if "corrupt-checksum" in source.name:
        assert "fails its CRC check" in tool("audit", source, status=1).stderr
        return
    tool("audit", source)
    if source.stem in ONLY_DECODED:
        return
    expected = read(source)
    for route in ROUTES:
        actual = read(copy(source, route=route))
        assert actual.equals(expected) or in_order(actual) == in_order(expected), route
