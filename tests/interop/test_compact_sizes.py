"""Which files compaction picks, how large its outputs are, and that it converges."""

import random

import pyarrow as pa
import pytest

from support.compaction import TABLE, paths, reads_the_same, rewrite

TARGET_BYTES = 512_000


def table_of_files(lake, percents_of_target, compressible=False):
    """Compressible inputs are stored raw, so their outputs come out far smaller."""
    rng = random.Random(1)
    value_bytes = 250

    def value():
        return rng.randbytes(value_bytes // 5) * 5 if compressible else rng.randbytes(value_bytes)

    counts = [TARGET_BYTES * percent // 100 // (value_bytes + 6) for percent in percents_of_target]
    batches = [pa.table({"blob": [value() for _ in range(count)]}) for count in counts]
    codec = "write.parquet.compression-codec"
    table = lake.create(
        TABLE, batches, properties={codec: "uncompressed" if compressible else "zstd"}
    )
    properties = {codec: "zstd", "write.target-file-size-bytes": TARGET_BYTES}
    table.transaction().set_properties(properties).commit_transaction()


def percents(lake):
    return sorted(100 * file.file_size_in_bytes / TARGET_BYTES for file in lake.data_files(TABLE))


def assert_nothing_to_do(sinter, lake, *flags):
    location, stored = lake.table(TABLE).metadata_location, lake.stored_files()
    assert rewrite(sinter, *flags, outcome="nothing-to-do")["reason"]
    assert (lake.table(TABLE).metadata_location, lake.stored_files()) == (location, stored)


@pytest.mark.parametrize(
    ("inputs", "compressible"),
    [
        ([28] * 4, False),
        ([70] * 3, False),
        ([10] * 16, False),
        ([60] * 7, False),
        ([450], False),
        ([190, 3], False),
        ([60] * 14, True),
        ([900], True),
    ],
    ids=str,
)
def test_outputs_are_well_sized_and_a_second_run_commits_nothing(
    sinter, lake, inputs, compressible
):
    table_of_files(lake, inputs, compressible)
    with reads_the_same(lake):
        rewrite(sinter)

    smallest, *others = percents(lake)
    assert smallest <= 180
    assert all(75 <= percent <= 180 for percent in others), percents(lake)
    assert_nothing_to_do(sinter, lake)


@pytest.mark.parametrize("inputs", [[], [5], [5] * 4, [70, 70], [80, 100, 170, 5]], ids=str)
def test_files_not_worth_rewriting_are_left(sinter, lake, inputs):
    if inputs:
        table_of_files(lake, inputs)
    else:
        lake.create(TABLE, [], pa.schema([("id", pa.int64())]))
    assert_nothing_to_do(sinter, lake)


def test_well_sized_files_stay_beside_the_merged_small_ones(sinter, lake):
    table_of_files(lake, [100, 2, 2, 2, 2, 2])
    largest = max(lake.data_files(TABLE), key=lambda file: file.file_size_in_bytes).file_path
    with reads_the_same(lake):
        rewrite(sinter)
    assert len(paths(lake)) == 2
    assert largest in paths(lake)


def test_target_flag_overrides_the_property_and_a_split_file_loses_no_row(sinter, lake):
    table_of_files(lake, [110, 3])
    flags = ["--target-file-size", f"{TARGET_BYTES // 5}B"]
    with reads_the_same(lake):
        rewrite(sinter, *flags)
    assert 4 <= len(paths(lake)) <= 7
    assert_nothing_to_do(sinter, lake, *flags)


@pytest.mark.parametrize("count", [6, 10, 12])
def test_a_curve_whose_files_cannot_all_be_small_enough_is_left(sinter, lake, count):
    rng = random.Random(1)
    lake.create(
        TABLE, [pa.table({name: [rng.randrange(9) for _ in range(count)] for name in "abc"})]
    )
    flags = ["--hilbert-by", "a,b", "--target-file-size", 600]
    rewrite(sinter, *flags)
    assert_nothing_to_do(sinter, lake, *flags)


def test_receipt_and_snapshot_describe_the_rewrite(sinter, lake):
    table_of_files(lake, [2] * 5)

    def totals():
        files = lake.data_files(TABLE)
        return {
            "data_files": len(files),
            "data_bytes": sum(file.file_size_in_bytes for file in files),
            "records": sum(file.record_count for file in files),
        }

    before, rows, parent = totals(), lake.rows(TABLE), lake.table(TABLE).current_snapshot()
    receipt = rewrite(sinter)

    after, snapshot = totals(), lake.table(TABLE).current_snapshot()
    assert before.items() <= receipt["before"].items()
    assert after.items() <= receipt["after"].items()
    assert receipt["snapshot_ids"] == [snapshot.snapshot_id]
    assert snapshot.summary.operation.value == "replace"
    figures = ["deleted-data-files", "added-data-files", "total-records", "total-files-size"]
    expected = [5, 1, after["records"], after["data_bytes"]]
    assert [int(snapshot.summary[name]) for name in figures] == expected
    assert [entry.sequence_number for entry in lake.entries(TABLE)] == [parent.sequence_number]
    assert lake.rows(TABLE, snapshot_id=parent.snapshot_id) == rows


def test_dry_run_writes_nothing(sinter, lake):
    table_of_files(lake, [2] * 5)
    stored = lake.stored_files()
    rewrite(sinter, "--dry-run", outcome="planned")
    assert lake.stored_files() == stored
