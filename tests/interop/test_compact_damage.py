"""A damaged input fails its group by name, and nothing of that group is committed or left."""

import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.compaction import TABLE, paths, rewrite, write_batches
from support.lake import local_path
from support.rows import assert_same_rows

ZSTD = {"write.parquet.compression-codec": "zstd"}


def two_partitions(engine, lake, row_count):
    """Returns a file of partition 0."""
    rng = random.Random(1)
    ranges = [range(first, first + row_count) for first in (0, row_count)]
    batches = [
        pa.table(
            {
                "id": ids,
                "part": [n % 2 for n in ids],
                "note": [rng.randbytes(24).hex() for _ in ids],
            }
        )
        for ids in ranges
    ]
    write_batches(engine, lake, batches, [("part", "identity")], **ZSTD)
    return local_path(min(partition_paths(lake, 0)))


def partition_paths(lake, part):
    return {file.file_path for file in lake.data_files(TABLE) if file.partition[0] == part}


def overwrite(path, offset, replacement):
    data = bytearray(path.read_bytes())
    data[offset : offset + len(replacement) or None] = replacement
    path.write_bytes(data)


def first_note_page(path):
    chunk = pq.read_metadata(path).row_group(0).column(2)
    return chunk.dictionary_page_offset or chunk.data_page_offset


def break_compressed_frame(path):
    overwrite(path, path.read_bytes().index(b"\x28\xb5\x2f\xfd", first_note_page(path)), bytes(4))


def drop_rows(path):
    """Leaves a valid file of the same size, which only the manifest's count contradicts."""
    size = path.stat().st_size
    rows = pq.ParquetFile(path).read()
    pq.write_table(rows.slice(len(rows) // 2), path, compression="zstd")
    data = path.read_bytes()
    footer = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    path.write_bytes(data[:footer] + bytes(size - len(data)) + data[footer:])


DAMAGE = {
    "missing": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-1000]),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "footer length": lambda path: overwrite(path, -8, b"\xff\xff\xff\x7f"),
    "page header": lambda path: overwrite(path, first_note_page(path), b"\xff" * 12),
    "compressed frame": break_compressed_frame,
    "fewer rows": drop_rows,
}


def assert_only_its_group_fails(sinter, lake, victim, damage):
    rows, intact, inputs = lake.rows(TABLE), victim.read_bytes(), partition_paths(lake, 0)
    damage(victim)
    stored = lake.stored_files()

    receipt = rewrite(sinter, "--min-input-files", 2, outcome="failed")

    assert receipt["error"].count(victim.name) == 1
    assert "restore the file" in receipt["error"]
    assert partition_paths(lake, 0) == inputs
    (healthy,) = partition_paths(lake, 1)
    assert stored <= lake.stored_files()
    written = {path for path in lake.stored_files() - stored if path.parent.name != "metadata"}
    assert written == {local_path(healthy)}

    victim.write_bytes(intact)
    rewrite(sinter, "--min-input-files", 2)
    assert len(paths(lake)) == 2
    assert_same_rows(lake.rows(TABLE), rows)


@pytest.mark.parametrize("row_count", [200, 20_000], ids=["recoded", "copied"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_file_fails_only_its_group(sinter, lake, damage, row_count):
    victim = two_partitions(None, lake, row_count)
    assert_only_its_group_fails(sinter, lake, victim, DAMAGE[damage])


@pytest.mark.parametrize("row_count", [200, 20_000], ids=["recoded", "copied"])
def test_one_flipped_bit_is_caught_by_the_page_crc(sinter, lake, spark, row_count):
    def flip_a_bit(path):
        offset = first_note_page(path) + 1000
        overwrite(path, offset, bytes([path.read_bytes()[offset] ^ 1]))

    assert_only_its_group_fails(sinter, lake, two_partitions(spark, lake, row_count), flip_a_bit)


@pytest.mark.parametrize("kind", ["metadata", "manifest list", "manifest"])
def test_truncated_metadata_fails_the_table_but_not_the_others(sinter, lake, kind):
    batches = [pa.table({"id": [number]}) for number in range(5)]
    table = lake.create(TABLE, batches)
    lake.create("db.u", batches)
    snapshot = table.current_snapshot()
    locations = {
        "metadata": table.metadata_location,
        "manifest list": snapshot.manifest_list,
        "manifest": snapshot.manifests(table.io)[2].manifest_path,
    }
    victim = local_path(locations[kind])
    intact = victim.read_bytes()
    victim.write_bytes(intact[:-30])

    result = sinter("compact", "db.*", status=1)

    assert TABLE in result.stdout + result.stderr
    assert victim.name in result.stdout + result.stderr
    assert len(lake.data_files("db.u")) == 1
    victim.write_bytes(intact)
    assert lake.table(TABLE).metadata_location == table.metadata_location
