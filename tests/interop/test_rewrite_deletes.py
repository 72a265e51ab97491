"""How the engine matches delete files to rows, on tasks made by hand."""

import json
import math
import uuid
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.tasks import Task, arrow_field, read_outputs

NEGATIVE_NAN = -math.nan


def field(number, name, iceberg_type):
    return {"id": number, "name": name, "required": False, "type": iceberg_type}


def table_of(*columns):
    """Each column is (field id, Arrow type, values)."""
    fields = [arrow_field(f"c{number}", kind, number) for number, kind, _ in columns]
    return pa.table([pa.array(values, kind) for _, kind, values in columns], pa.schema(fields))


def numbered(kind, keys):
    return table_of((1, pa.int64(), range(len(keys))), (2, kind, keys))


def survivors(task, driver, **options):
    return read_outputs(task.run(driver, **options))["row"].to_pylist()


def keyed_task(folder, *key_types):
    keys = [field(number, f"key{number}", kind) for number, kind in enumerate(key_types, 2)]
    return Task(folder / "table", [field(1, "row", "long"), *keys])


@pytest.mark.parametrize(
    ("iceberg_type", "kind", "kept", "stored", "deleted"),
    [
        ("string", pa.string(), [None, "a\0"], ["", "a"], ["", "a"]),
        ("binary", pa.binary(), [b""], [None], [None]),
        ("boolean", pa.bool_(), [True, None], [False], [False]),
        ("int", pa.int32(), [0], [None, -1], [None, -1]),
        ("double", pa.float64(), [0.0], [math.nan, -0.0], [NEGATIVE_NAN, -0.0]),
        ("float", pa.float32(), [-0.0], [NEGATIVE_NAN, 0.0], [math.nan, 0.0]),
        ("decimal(30, 2)", pa.decimal128(30, 2), [Decimal(1)], [Decimal(-1)], [Decimal(-1)]),
        ("uuid", pa.binary(16), [bytes(16)], [uuid.UUID(int=7).bytes], [uuid.UUID(int=7).bytes]),
    ],
)
def test_keys_match_exactly(driver, tmp_path, iceberg_type, kind, kept, stored, deleted):
    task = keyed_task(tmp_path, iceberg_type)
    task.add(numbered(kind, kept + stored), use_dictionary=False)
    task.delete_by_equality(table_of((2, kind, deleted)), [2], 2)
    assert survivors(task, driver) == list(range(len(kept)))


def test_keys_match_across_a_widening(driver, tmp_path):
    task = keyed_task(tmp_path, "long", "decimal(20, 0)")
    narrow, wide = (pa.int32(), pa.decimal128(5, 0)), (pa.int64(), pa.decimal128(20, 0))
    for first, types in enumerate((narrow, wide)):
        keys = [(number, kind, [-1, -2, -3]) for number, kind in enumerate(types, 2)]
        task.add(table_of((1, pa.int64(), range(first * 3, first * 3 + 3)), *keys))
    task.delete_by_equality(table_of((2, narrow[0], [-1]), (3, narrow[1], [-1])), [2, 3], 2)
    task.delete_by_equality(table_of((3, wide[1], [-2]), (2, wide[0], [-2])), [3, 2], 2)
    assert survivors(task, driver) == [2, 5]


def test_the_parts_of_a_key_do_not_run_together(driver, tmp_path):
    task = keyed_task(tmp_path, "string", "string")
    left, right = ["ab", "a", "", None, "ab"], ["", "b", "ab", "ab", None]
    task.add(table_of((1, pa.int64(), range(5)), (2, pa.string(), left), (3, pa.string(), right)))
    task.delete_by_equality(table_of((2, pa.string(), ["a"]), (3, pa.string(), ["b"])), [2, 3], 2)
    assert survivors(task, driver) == [0, 2, 3, 4]


def test_keys_may_share_a_struct_that_is_null(driver, tmp_path):
    parts = {"type": "struct", "fields": [field(3, "a", "long"), field(4, "b", "string")]}
    kind = pa.struct([arrow_field("a", pa.int64(), 3), arrow_field("b", pa.string(), 4)])
    task = keyed_task(tmp_path, parts)
    keys = [{"a": 1, "b": "x"}, {"a": 1, "b": "y"}, None, {"a": None, "b": "x"}]
    task.add(numbered(kind, keys))
    task.delete_by_equality(table_of((2, kind, keys[1:3])), [3, 4], 2)
    assert survivors(task, driver) == [0, 3]


def test_a_delete_file_without_its_key_column_is_refused(driver, tmp_path):
    task = keyed_task(tmp_path, "long")
    task.add(numbered(pa.int64(), [None, 1]))
    path = task.delete_by_equality(table_of((1, pa.int64(), [0])), [2], 2)
    error = task.attempt(driver)["error"]
    assert str(path) in error and "lacks the column key2" in error


def test_a_position_delete_counts_only_for_inputs_that_list_it(driver, tmp_path):
    task = keyed_task(tmp_path, "long")
    paths = [str(task.add(numbered(pa.int64(), [7, 8]), deleted=each)) for each in ([0], [])]
    entry = task.json["deletes"][0]["file"]
    rows = [[paths[1], paths[0], "elsewhere", paths[0]], [0, 99, 1, 0]]
    pq.write_table(pa.table(rows, pq.read_schema(entry["path"])), entry["path"])
    assert "has 4 rows but its manifest says 1" in task.attempt(driver)["error"]
    entry["record_count"] = 4
    assert survivors(task, driver) == [1, 0, 1]


@pytest.mark.parametrize(("data_rows", "delete_rows"), [(20_000, 150_000), (200_000, 90_000)])
def test_keys_beyond_memory_spill_and_delete_the_same_rows(
    driver, tmp_path, data_rows, delete_rows
):
    def text(keys):
        return np.char.mod("%040d", keys)

    random = np.random.default_rng(7)
    task = keyed_task(tmp_path, "string")
    newest = np.zeros(1_000_000, int)
    for sequence_number in (2, 3, 4):
        keys = random.integers(0, len(newest), delete_rows)
        newest[keys] = sequence_number
        task.delete_by_equality(table_of((2, pa.string(), text(keys))), [2], sequence_number)
    expected = []
    for sequence_number in (1, 3):
        keys = random.integers(0, len(newest), data_rows)
        task.add(numbered(pa.string(), text(keys)), data_page_size=50_000)
        task.json["inputs"][-1]["sequence_number"] = sequence_number
        expected += np.flatnonzero(newest[keys] <= sequence_number).tolist()

    run = driver("run_task")(2, "24MiB", 1, stdin=json.dumps(task.json))
    assert "spilled" in run.stderr
    assert read_outputs(json.loads(run.stdout))["row"].to_pylist() == expected
    assert survivors(task, driver) == expected
