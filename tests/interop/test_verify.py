"""verify: it names real damage, and finds none in what other engines write."""

import json
import struct

import fastavro
import pyarrow.parquet as pq
import pytest
from pyiceberg.transforms import IdentityTransform

from support import lean_format as formats
from support.compaction import TABLE, rewrite, write_batches
from support.lake import local_path
from support.lean_format import DATA, EQUALITY, POSITION
from support.lean_table import AMOUNT, FIELDS, KEY, REGION, fragmented, make_rows
from support.samples import SCHEMA, sample


def faults(sinter, *flags):
    """The problem of each faulty path. The exit status must agree."""
    result = sinter("verify", TABLE, "--json", *flags, status=None)
    (receipt,) = json.loads(result.stdout)["tables"]
    assert result.returncode == (1 if receipt["faults"] else 0), receipt
    assert receipt["fault_count"] == len(receipt["faults"])
    return {fault["path"]: fault["problem"] for fault in receipt["faults"]}


def flip(location, offset):
    path = local_path(location)
    content = bytearray(path.read_bytes())
    content[offset] ^= 0x55
    path.write_bytes(content)


def with_deletes(lake, version):
    table = fragmented(lake, "ab", version)
    table.delete_keys([3], "ab")
    table.delete_positions(table.places(14), "bounds")
    return table


@pytest.mark.parametrize("version", [2, 3])
def test_every_missing_or_resized_file_is_named(lake, sinter, version):
    table = with_deletes(lake, version)
    stored = lake.stored_files()
    receipt = rewrite(sinter, "--deep", command="verify", outcome="nothing-to-do")
    assert (receipt["checked_snapshots"], receipt["checked_files"]) == (7, 12)
    assert lake.stored_files() == stored

    missing = [table.live(content=content)[0].path for content in (DATA, POSITION, EQUALITY)]
    for path in missing:
        local_path(path).unlink()
    grown = table.live(content=DATA)[1].path
    local_path(grown).write_bytes(local_path(grown).read_bytes() + b"x")
    found = faults(sinter)
    assert "but is recorded with" in found.pop(grown)
    assert found == dict.fromkeys(missing, "it is missing")
    printed = sinter("verify", TABLE, status=1).stdout
    assert all(path in printed for path in [*missing, grown])


def test_damaged_metadata_does_not_hide_other_faults(lake, sinter):
    table = fragmented(lake)
    first, second, *_ = table.metadata["snapshots"]
    gone, cut, *_ = (each["manifest_path"] for each in table.manifests(table.head()))
    (data,) = table.live(first)
    statistics = {"snapshot-id": table.head()["snapshot-id"], "blob-metadata": []}
    statistics |= {"statistics-path": f"{table.location}/metadata/a.stats"}
    statistics |= {"file-size-in-bytes": 100, "file-footer-size-in-bytes": 50}
    table.update({"statistics": [statistics]})
    for path in (gone, second["manifest-list"], data.path):
        local_path(path).unlink()
    local_path(cut).write_bytes(local_path(cut).read_bytes()[:-20])

    current = {gone, cut, data.path, statistics["statistics-path"]}
    assert faults(sinter).keys() == current | {second["manifest-list"]}
    assert faults(sinter, "--current").keys() == current


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"manifest_length": 10}, "but is recorded with 10"),
        ({"added_rows_count": 11}, "but the manifest list says 1 of 11"),
        ({"added_files_count": 0}, "but the manifest list says 0 of 10"),
        ({"min_sequence_number": 2}, "least sequence number"),
    ],
)
def test_a_manifest_must_be_what_its_list_says(lake, sinter, change, problem):
    table = fragmented(lake, file_count=1)
    (manifest,) = table.manifests(table.head())
    formats.write_manifest_list(table.head()["manifest-list"], 2, [manifest | change])
    assert problem in faults(sinter)[manifest["manifest_path"]]


def test_a_list_that_lost_manifests_or_hides_a_partition_is_found(lake, sinter):
    table = fragmented(lake, "ab")
    rewrite(sinter, command="rewrite-manifests")
    location = table.refresh().head()["manifest-list"]
    with local_path(location).open("rb") as file:
        reader = fastavro.reader(file)
        schema, (manifest,) = reader.writer_schema, list(reader)
    manifest["partitions"][0]["upper_bound"] = b"a"
    for records, path, problem in [
        ([manifest], manifest["manifest_path"], "range for partition field region"),
        ([], location, "total-data-files 10, but its manifests add up to 0"),
    ]:
        with local_path(location).open("wb") as file:
            fastavro.writer(file, schema, records)
        assert problem in faults(sinter)[path]


def test_a_wrong_row_count_or_a_second_entry_is_found_without_decoding(lake, sinter):
    table = fragmented(lake, file_count=1)
    (twice,) = table.live()
    (miscounted,) = table.data_files(make_rows([10, 11]))
    table.commit(
        "append", [miscounted.replace(record_count=3), twice.replace(sequence_number=None)]
    )
    assert faults(sinter) == {
        miscounted.path: "it has 2 rows, but the manifest says 3",
        twice.path: "it is in the table more than once",
    }


@pytest.mark.parametrize(
    ("metric", "field", "value", "problem"),
    [
        ("lower_bounds", KEY, struct.pack("<i", 11), "key has a value below its lower bound"),
        ("upper_bounds", KEY, struct.pack("<i", 11), "key has a value above its upper bound"),
        ("upper_bounds", REGION, b"A", "region has a value above its upper bound"),
        ("null_value_counts", AMOUNT, 1, "amount has 0 nulls, but the manifest says 1"),
    ],
)
@pytest.mark.parametrize("content", [DATA, EQUALITY])
def test_a_deep_check_finds_false_metrics(lake, sinter, metric, field, value, problem, content):
    table = fragmented(lake, file_count=1)
    rows = make_rows([10, 11, 12])
    keys = (KEY, REGION, AMOUNT)
    (file,) = table.data_files(rows) if content == DATA else table.equality_files(rows, keys)
    table.commit("overwrite", [file.replace(**{metric: [{"key": field, "value": value}]})])
    assert not faults(sinter)
    assert problem in faults(sinter, "--deep")[file.path]


@pytest.mark.parametrize("version", [2, 3])
def test_a_deep_check_finds_damaged_pages_and_vectors(lake, sinter, version):
    table = with_deletes(lake, version)
    damaged = [table.live(content=content)[0] for content in (DATA, POSITION, EQUALITY)]
    for file in damaged:
        content = local_path(file.path).read_bytes()
        flip(file.path, 34 if file.is_vector else content.index(b"\x28\xb5\x2f\xfd"))
    assert not faults(sinter)
    assert faults(sinter, "--deep").keys() == {file.path for file in damaged}


def test_a_deep_check_finds_a_changed_value_by_the_footers_bounds(lake, sinter):
    table = fragmented(lake, file_count=1)
    (file,) = table.data_files(make_rows([1000, 1001, 1002]), measured=False)
    path = local_path(file.path)
    pq.write_table(pq.read_table(path), path, compression="none")
    table.commit("append", [file.replace(file_size_in_bytes=path.stat().st_size)])
    flip(file.path, path.read_bytes().index(struct.pack("<i", 1001)) + 1)
    assert "contradicts its bounds in the footer" in faults(sinter, "--deep")[file.path]


def test_delete_files_must_hold_what_their_entries_promise(lake, sinter):
    table = fragmented(lake, file_count=2)
    (keyless,) = table.equality_files(make_rows([1]))
    (astray,) = table.position_files(table.places(1), "reference")
    other, _ = table.places(11)[0]
    table.commit(
        "delete",
        [keyless.replace(equality_ids=[AMOUNT]), astray.replace(referenced_data_file=other.path)],
    )
    assert faults(sinter, "--deep") == {
        keyless.path: f"it lacks its key column, field {AMOUNT}",
        astray.path: f"reading delete file {astray.path}:"
        " it deletes from another file than its entry names",
    }


def test_a_format_that_it_cannot_open_is_a_warning(lake, sinter):
    table = fragmented(lake, file_count=1)
    (file,) = table.data_files(make_rows([10]))
    table.commit("append", [file.replace(file_format="ORC")])
    receipt = rewrite(sinter, "--deep", command="verify", outcome="nothing-to-do")
    assert receipt["unopened_files"] == 1 and file.path in receipt["warnings"][0]


def test_bounds_from_before_a_promotion_are_no_fault(lake, sinter):
    table = fragmented(lake)
    table.set_fields(
        [field | {"type": "long"} if field["id"] == KEY else field for field in FIELDS]
    )
    assert not faults(sinter, "--deep")


def assert_no_alarm(engine, lake, sinter, columns):
    batches = [sample(range(start, start + 100), columns) for start in (0, 100)]
    write_batches(engine, lake, batches, [("kind", IdentityTransform())])
    if engine:
        engine.sql(f"DELETE FROM {TABLE} WHERE id % 7 = 0")
    else:
        lake.table(TABLE).delete("id < 7")
    for _ in range(2):
        receipt = rewrite(sinter, "--deep", command="verify", outcome="nothing-to-do")
        assert receipt["checked_files"] > 5 and not receipt["warnings"]
        rewrite(sinter, "--rewrite-all")


def test_pyicebergs_tables_raise_no_alarm(lake, sinter):
    assert_no_alarm(None, lake, sinter, SCHEMA.names)


def test_sparks_tables_raise_no_alarm(lake, sinter, spark):
    assert_no_alarm(spark, lake, sinter, [name for name in SCHEMA.names if name != "clock"])


def test_trinos_tables_raise_no_alarm(lake, sinter, trino):
    assert_no_alarm(trino, lake, sinter, [name for name in SCHEMA.names if name != "digest"])
