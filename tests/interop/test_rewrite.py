"""The rewrite engine's choices, limits and checks, on tasks made by hand."""

import hashlib
import itertools
import math
import os
import shutil
import struct

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from support import parquet_pages
from support.parquet_pages import PLAIN
from support.rows import assert_same_rows
from support.tasks import Task, arrow_field, read_file, read_outputs

ICEBERG_TYPES = {pa.int64(): "long", pa.float64(): "double", pa.string(): "string"}
AS_SPARK_WRITES = {"use_dictionary": False, "write_page_checksum": True, "write_page_index": True}


def table_of(**columns):
    arrays = [pa.array(values) for values in columns.values()]
    fields = [
        arrow_field(name, array.type, number)
        for number, (name, array) in enumerate(zip(columns, arrays), 1)
    ]
    return pa.table(arrays, pa.schema(fields))


def task_for(folder, table, *arguments, **options):
    fields = [
        {"id": number, "name": field.name, "required": False, "type": ICEBERG_TYPES[field.type]}
        for number, field in enumerate(table.schema, 1)
    ]
    return Task(folder / "table", fields, *arguments, **options)


def split_task(folder, table, file_count, *arguments, options=AS_SPARK_WRITES, **task_options):
    task = task_for(folder, table, *arguments, **task_options)
    size = table.num_rows // file_count
    for number in range(file_count):
        task.add(table.slice(number * size, size), **options)
    return task


def noise(count):
    return np.random.default_rng(1).integers(0, 2**63, count)


def share(result, step):
    total = sum(result[f"{name}_bytes"] for name in ("spliced", "remapped", "recoded"))
    return result[f"{step}_bytes"] / total


def sizes(result):
    return [file["size_bytes"] for file in result["outputs"]]


def first_chunk(result):
    return parquet_pages.row_groups(result["outputs"][0]["path"])[0][1][0]


def test_plain_pages_are_spliced_into_one_row_group(driver, tmp_path):
    table = table_of(id=noise(100_000))
    result = split_task(tmp_path, table, 20).run(driver)
    assert read_outputs(result).equals(table)
    assert share(result, "spliced") == 1
    assert pq.read_metadata(result["outputs"][0]["path"]).num_row_groups == 1


def test_tiny_pages_are_merged(driver, tmp_path):
    table = table_of(id=noise(2000))
    result = split_task(tmp_path, table, 100).run(driver)
    assert read_outputs(result).equals(table)
    assert len(first_chunk(result).pages) == 1


def test_dictionaries_are_merged_and_keep_no_deleted_value(driver, tmp_path):
    task = task_for(tmp_path, table_of(word=["a"]), {"write.parquet.compression-codec": "snappy"})
    task.add(table_of(word=["a", "b"] * 500 + ["top secret"]), deleted=[1000])
    task.add(table_of(word=["c", "a"] * 500))
    result = task.run(driver)
    assert read_outputs(result)["word"].to_pylist() == ["a", "b"] * 500 + ["c", "a"] * 500
    assert share(result, "remapped") == 1
    assert first_chunk(result).pages[0].entry_count == 3


def test_a_dictionary_of_distinct_values_is_spliced_as_a_plain_page(driver, tmp_path):
    table = table_of(id=pa.array(noise(40_000), mask=np.arange(40_000) % 7 == 0))
    bloom = {"write.parquet.bloom-filter-enabled.column.id": "true"}
    result = split_task(tmp_path, table, 4, bloom, options={"data_page_size": 2000}).run(driver)
    assert read_outputs(result).equals(table)
    assert share(result, "spliced") == 1
    assert [page.encoding for page in first_chunk(result).pages] == [PLAIN] * 4


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("codec", ["zstd", "snappy", "gzip", "uncompressed", "brotli"])
def test_required_pages_are_spliced_into_an_optional_column(driver, tmp_path, codec, version):
    table = table_of(id=noise(40_000) % 100_000)
    task = task_for(tmp_path, table, {"write.parquet.compression-codec": codec})
    options = {"compression": codec.replace("uncompressed", "none"), "data_page_version": version}
    task.add(
        table.cast(pa.schema([table.field(0).with_nullable(False)])), **AS_SPARK_WRITES | options
    )
    result = task.run(driver)
    assert read_outputs(result).equals(table)
    assert share(result, "spliced") == (codec != "brotli")


def test_one_plain_file_does_not_end_a_useful_dictionary(driver, tmp_path):
    table = table_of(word=[f"word {number % 1000}" for number in noise(100_000)])
    task = task_for(tmp_path, table)
    task.add(table.slice(0, 5000), **AS_SPARK_WRITES)
    task.add(table.slice(5000))
    result = task.run(driver)
    assert read_outputs(result).equals(table)
    assert PLAIN not in [page.encoding for page in first_chunk(result).data_pages]


def test_a_few_deleted_rows_cost_a_few_pages(driver, tmp_path):
    table = table_of(id=noise(400_000))
    task = task_for(tmp_path, table)
    task.add(table, deleted=[5, 200_001], data_page_size=32 << 10, **AS_SPARK_WRITES)
    result = task.run(driver)
    assert read_outputs(result)["id"].to_pylist() == list(np.delete(table["id"], [5, 200_001]))
    assert 0 < result["recoded_bytes"] < 100_000


def test_deleting_every_row_leaves_no_file(driver, tmp_path):
    table = table_of(id=[1, 2, 3])
    task = task_for(tmp_path, table)
    task.add(table, deleted=[0, 1, 2])
    result = task.run(driver)
    assert (result["outputs"], result["created"], result["deleted_rows"]) == ([], [], 3)


def test_a_large_input_is_split_into_full_row_groups_and_files(driver, tmp_path):
    table = table_of(id=noise(1_000_000), kind=noise(1_000_000) % 5)
    properties = {"write.parquet.row-group-size-bytes": 500_000}
    task = split_task(tmp_path, table, 1, properties, target_bytes=2_000_000)
    result = task.run(driver)
    assert read_outputs(result).equals(table)
    assert len(result["outputs"]) == 4
    assert all(1_800_000 < size < 2_500_000 for size in sizes(result))
    assert len(result["outputs"][0]["split_offsets"]) == 4


def test_a_short_tail_joins_the_last_file(driver, tmp_path):
    """Four inputs of 0.28 of the target must not become two files that are both too small."""
    properties = {"write.parquet.row-group-size-bytes": 250_000}
    task = split_task(tmp_path, table_of(id=noise(142_000)), 4, properties, target_bytes=1_000_000)
    assert len(task.run(driver)["outputs"]) == 1


@pytest.mark.parametrize("grows", [True, False])
def test_files_are_well_sized_when_the_inputs_sizes_mislead(driver, tmp_path, grows):
    table = table_of(id=np.arange(1_200_000) * 7919)
    delta = {"use_dictionary": False, "column_encoding": "DELTA_BINARY_PACKED"}
    options = delta if grows else {"use_dictionary": False, "compression": "none"}
    task = split_task(tmp_path, table, 3, options=options, target_bytes=300_000)
    result = task.run(driver)
    assert read_outputs(result).equals(table)
    assert len(result["outputs"]) > 2 and max(sizes(result)) <= task.json["max_file_bytes"]
    assert min(sizes(result)[:-1]) >= task.json["min_file_bytes"]
    assert sorted(map(str, task.folder.glob("data/*"))) == sorted(result["created"])


def test_a_small_object_is_fetched_once(driver, tmp_path):
    table = table_of(id=noise(60_000), kind=noise(60_000) % 5)
    task = split_task(tmp_path, table, 200, {"write.parquet.row-group-size-bytes": 50_000})
    result = task.run(driver, requests=16)
    assert read_outputs(result).equals(table)
    assert [result["opens"][file["path"]] for file in task.inputs] == [1] * 200


def test_a_thousand_columns_fit_in_little_memory(driver, tmp_path):
    values = noise(1500)
    table = table_of(**{f"c{number}": values + number for number in range(1000)})
    task = split_task(tmp_path, table, 1)
    task.json["inputs"] *= 8
    result = task.run(driver, threads=8, memory="64MiB")
    assert sum(sizes(result)) > 64 << 20
    assert read_outputs(result).equals(pa.concat_tables([table] * 8))
    assert len(result["outputs"][0]["split_offsets"]) == 1


def test_a_file_ends_before_its_footer_outgrows_memory(driver, tmp_path):
    table = table_of(**{f"c{number}": [number] for number in range(1000)})
    task = split_task(tmp_path, table, 1)
    task.json["inputs"] *= 300
    result = task.run(driver, memory="16MiB")
    assert sum(file["record_count"] for file in result["outputs"]) == 300
    assert 1 < len(result["outputs"]) < 20


@pytest.mark.parametrize("requests", [1, 16])
def test_a_row_group_larger_than_memory_is_streamed(driver, tmp_path, requests):
    table = table_of(id=noise(6_000_000))
    task = split_task(tmp_path, table, 1, options=AS_SPARK_WRITES | {"row_group_size": 6_000_000})
    assert read_outputs(task.run(driver, memory="32MiB", requests=requests)).equals(table)


def test_rows_that_swell_beyond_memory_are_written_in_smaller_row_groups(driver, tmp_path):
    table = table_of(text=pc.take(pa.array(["a" * 1000, "b" * 1000]), np.arange(60_000) % 2))
    properties = {
        "write.parquet.compression-codec": "uncompressed",
        "write.parquet.dict-size-bytes": 100,
    }
    task = split_task(tmp_path, table, 1, properties, options={})
    assert read_outputs(task.run(driver, memory="32MiB")).equals(table)


def test_too_little_memory_is_a_clear_error(driver, tmp_path):
    task = split_task(tmp_path, table_of(id=noise(200_000)), 1)
    assert "--memory-limit" in task.attempt(driver, memory="100KiB")["error"]


@pytest.mark.parametrize("memory", ["6MiB", "10MiB", "14MiB", "18MiB"])
def test_a_value_too_large_for_memory_is_reported_with_its_file(driver, tmp_path, memory):
    """Each limit is reached at a later stage of reading and writing the value."""
    task = split_task(tmp_path, table_of(text=["a", "x" * (4 << 20), "z"]), 3)
    error = task.attempt(driver, memory=memory)["error"]
    assert "input-1.parquet" in error and "--memory-limit" in error


def test_bloom_filters_cover_spliced_pages(driver, tmp_path):
    table = table_of(id=noise(40_000))
    task = split_task(tmp_path, table, 4, {"write.parquet.bloom-filter-enabled.column.id": "true"})
    result = task.run(driver)
    assert share(result, "spliced") == 1

    def excluded(value):
        query = "SELECT bloom_filter_excludes FROM parquet_bloom_probe(?, 'id', ?::BIGINT)"
        return duckdb.execute(query, [result["outputs"][0]["path"], value]).fetchone()[0]

    assert not any(excluded(value) for value in table["id"].to_pylist()[::2000])
    assert sum(excluded(value) for value in range(20)) > 15


@pytest.mark.parametrize(
    ("values", "nan_count", "bounds"),
    [
        ([math.nan, 1.0], 5000, [1.0, 1.0]),
        ([math.nan], 5000, []),
        ([0.0, -0.0], 0, [-0.0, 0.0]),
        ([0.0, 1.0], 0, [0.0, 1.0]),
        ([-0.0, -1.0], 0, [-1.0, -0.0]),
    ],
)
def test_spliced_floats_get_exact_bounds_and_nan_counts(
    driver, tmp_path, values, nan_count, bounds
):
    task = split_task(tmp_path, table_of(x=values * 5000), 1)
    if not nan_count:
        task.inputs[0]["columns"] = [{"field_id": 1, "nan_count": 0}]
    result = task.run(driver)
    metrics = result["outputs"][0]["columns"][0]
    assert share(result, "spliced") == 1 and metrics["nan_count"] == nan_count
    stated = [bytes.fromhex(metrics[key]) for key in metrics if key.endswith("_bound")]
    assert stated == [struct.pack("<d", bound) for bound in bounds]


def truncate(path, file):
    os.truncate(path, file["size_bytes"] // 2)


def overwrite_a_page(path, file):
    with path.open("r+b") as stream:
        stream.seek(parquet_pages.row_groups(path)[0][1][0].data_pages[1].offset + 60)
        stream.write(b"\xff" * 400)


def remove(path, file):
    path.unlink()


def misstate_rows(path, file):
    file["record_count"] += 1


def misstate_nulls(path, file):
    file["columns"] = [{"field_id": 1, "null_count": 1}]


@pytest.mark.parametrize("requests", [1, 16])
@pytest.mark.parametrize("has_crc", [True, False])
@pytest.mark.parametrize(
    "damage", [truncate, overwrite_a_page, remove, misstate_rows, misstate_nulls]
)
def test_a_bad_input_fails_the_task_by_name(driver, tmp_path, damage, has_crc, requests):
    table = table_of(text=[hashlib.md5(b"%d" % n).hexdigest() for n in range(40_000)])
    options = AS_SPARK_WRITES | {"write_page_checksum": has_crc, "data_page_size": 40_000}
    task = split_task(tmp_path, table, 8, options=options, target_bytes=150_000)
    path = task.folder / "input-7.parquet"
    damage(path, task.inputs[7])
    result = task.attempt(driver, requests=requests)
    assert str(path) in result["error"]
    assert sorted(map(str, task.folder.glob("data/*"))) == sorted(result["created"])


@pytest.mark.parametrize("target_bytes", [100_000, 10_000_000], ids=["split", "whole"])
def test_a_wrong_size_in_a_page_header_is_caught_despite_the_crc(driver, tmp_path, target_bytes):
    options = AS_SPARK_WRITES | {"data_page_size": 40_000}
    table = table_of(id=noise(40_000))
    task = split_task(tmp_path, table, 1, options=options, target_bytes=target_bytes)
    path = task.folder / "input-0.parquet"
    ((_, (chunk,)),) = parquet_pages.row_groups(path)
    data = bytearray(path.read_bytes())
    data[chunk.pages[0].offset + 3] ^= 2  # The lowest bit of the size before compression.
    path.write_bytes(data)
    assert str(path) in task.attempt(driver)["error"]


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("values", [noise(6000), np.arange(6000)], ids=["noise", "compressible"])
def test_no_damage_to_a_page_header_reaches_the_output(driver, tmp_path, version, values):
    options = AS_SPARK_WRITES | {"data_page_size": 16_000, "data_page_version": version}
    table = table_of(id=values)
    task = split_task(tmp_path, table, 1, options=options)
    path = task.folder / "input-0.parquet"
    ((_, (chunk,)),) = parquet_pages.row_groups(path)
    intact, start = path.read_bytes(), chunk.pages[1].offset
    for offset in range(start, start + 34):
        path.write_bytes(intact[:offset] + bytes([intact[offset] ^ 2]) + intact[offset + 1 :])
        result = task.attempt(driver)
        assert "error" in result or read_outputs(result).equals(table), offset - start


@pytest.mark.parametrize("requests", [1, 16])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("fail", "the storage refused"),
        ("cancel", "interrupted"),
        ("lose", "reading back the new file"),
    ],
)
def test_a_fault_at_any_call_is_reported_with_the_files_left(
    driver, tmp_path, fault, message, requests
):
    table = table_of(id=noise(60_000))
    task = split_task(tmp_path, table, 6, target_bytes=160_000)
    for call in itertools.count(1):
        task.json |= {"fault": fault, "fault_call": call}
        result = task.attempt(driver, requests=requests)
        assert sorted(map(str, task.folder.glob("data/*"))) == sorted(result["created"])
        if "error" not in result:
            break
        assert message in result["error"]
        shutil.rmtree(task.folder / "data", ignore_errors=True)
    assert call > 3 and read_outputs(result).equals(table)


def test_a_column_that_would_be_lost_fails_the_task(driver, tmp_path):
    """The manifest knows of values in a field that the file's columns do not lead to."""
    task = task_for(tmp_path, table_of(id=[1], name=["a"]))
    task.add(table_of(id=[1]))
    task.inputs[0]["columns"] = [{"field_id": 2, "value_count": 1, "null_count": 0}]
    assert "column name has 1 nulls, but the manifest says 0" in task.attempt(driver)["error"]


def with_lineage(task):
    task.json["format_version"] = 3
    for number, entry in enumerate(task.json["inputs"]):
        entry["file"]["first_row_id"] = 1_000_000 * number
        entry["sequence_number"] = 10 + number
    return task


def test_row_lineage_is_stored_while_the_data_is_spliced(driver, tmp_path):
    table = table_of(id=noise(20_000))
    task = task_for(tmp_path, table)
    task.add(table, **AS_SPARK_WRITES)
    task.add(table.slice(0, 3), deleted=[1])
    result = with_lineage(task).run(driver)
    rows = read_outputs(result)
    assert rows["_row_id"].to_pylist() == [*range(20_000), 1_000_000, 1_000_002]
    assert rows["_last_updated_sequence_number"].to_pylist() == [10] * 20_000 + [11] * 2
    assert share(result, "spliced") > 0.99 and "first_row_id" not in result["outputs"][0]


@pytest.mark.parametrize("memory", ["4GiB", "16MiB"])
def test_rows_are_fanned_out_to_the_partitions_of_another_spec(driver, tmp_path, memory):
    count = 300_000
    keys = pa.array(noise(count) % 400, mask=np.arange(count) % 1000 == 0)
    table = table_of(key=keys, id=np.arange(count), text=[f"{n:040}" for n in range(count)])
    task = task_for(tmp_path, table)
    task.add(table.slice(0, 200_000), deleted=[7])
    task.add(table.slice(200_000))
    field = {"source-id": 1, "field-id": 1000, "name": "tens", "transform": "truncate[10]"}
    task.json["specs"].append({"spec-id": 1, "fields": [field]})
    task.json |= {"spec_id": 1, "repartition": True, "verify_full": True}
    result = with_lineage(task).run(driver, memory=memory)

    assert len(result["outputs"]) == 41 and result["moves"] == []
    for file in result["outputs"]:
        (tens,) = file["partition"]
        found = pc.unique(read_file(file)["key"]).to_pylist()
        assert {None if key is None else key // 10 * 10 for key in found} == {tens}
        assert file["spec_id"] == 1 and f"/tens={'null' if tens is None else tens}/" in file["path"]
    rows = read_outputs(result).sort_by("id")
    assert rows.select(table.column_names).equals(table.filter(pc.field("id") != 7))
    assert rows["_row_id"].to_pylist() == [*range(7), *range(8, 200_000), *range(10**6, 1_100_000)]


@pytest.mark.parametrize("codec", ["zstd", "snappy", "gzip"])
def test_engines_read_pages_that_were_given_levels(sinter, lake, spark, trino, duck, codec):
    """The inputs are a required column from each of two writers, and a dictionary with nulls."""
    schema = pa.schema([pa.field("id", pa.int64(), nullable=False)])
    properties = {"write.parquet.compression-codec": codec}
    table = lake.create("db.t", [], schema, properties=properties)
    spark.sql("INSERT INTO db.t SELECT id FROM range(0, 5000, 1, 1)")
    trino.sql(
        f"SET SESSION lake.compression_codec = '{codec.upper()}'",
        "INSERT INTO db.t SELECT * FROM UNNEST(sequence(5000, 9999))",
        "RESET SESSION lake.compression_codec",
    )
    with table.refresh().update_schema() as update:
        update.make_column_optional("id")
    sparse = [None if number % 9 == 0 else number for number in range(10_000, 12_000)]
    table.append(pa.table({"id": pa.array(sparse, pa.int64())}))

    (receipt,) = sinter.json("compact", "db.t", "--rewrite-all")["tables"]
    assert share(receipt["steps"], "spliced") == 1
    expected = [(number,) for number in [*range(10_000), *sparse]]
    assert_same_rows(spark.table_rows("db.t"), expected)
    assert_same_rows(spark.table_rows("db.t", vectorized=False), expected)
    assert_same_rows(trino.table_rows("db.t"), expected)
    assert_same_rows(duck.table_rows("db.t"), expected)
