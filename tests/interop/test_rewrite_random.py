"""Random schemas, encodings, sizes and deletions go through the engine; PyArrow is the judge.

SINTER_SEED repeats a run. SINTER_REWRITE_CASES makes it longer.
"""

import itertools
import math
import os
import random
import shutil
from collections import Counter

from support import parquet_pages
from support.parquet_pages import DICTIONARY_ENCODINGS, DICTIONARY_PAGE, PLAIN
from support.random_tables import PRIMITIVES, Node, random_rows, random_schema, random_write_options
from support.tasks import Task, read_file

CODECS = ["zstd", "zstd", "zstd", "snappy", "gzip", "brotli", "uncompressed"]
CASE_COUNT = int(os.environ.get("SINTER_REWRITE_CASES", "120"))
STEPS = ["spliced_bytes", "remapped_bytes", "recoded_bytes"]


def random_deletions(rng, row_count):
    if row_count == 0 or rng.random() < 0.5:
        return set()
    first = rng.randrange(row_count)
    return rng.choice(
        [
            {first},
            set(range(first, rng.randint(first, row_count))),
            {row for row in range(row_count) if rng.random() < 0.02},
            {row for row in range(row_count) if rng.random() < 0.6},
            set(range(row_count)),
        ]
    )


def random_task(rng, folder, nodes):
    codec = rng.choice(CODECS)
    properties = {
        "write.parquet.compression-codec": codec,
        "write.parquet.page-size-bytes": rng.choice([300, 2000, 6000, 1 << 20]),
        "write.parquet.page-row-limit": rng.choice([100, 600, 20000, 20000]),
        "write.parquet.dict-size-bytes": rng.choice([200, 4000, 2 << 20]),
        "write.parquet.row-group-size-bytes": rng.choice([8000, 40000, 128 << 20]),
        "write.metadata.metrics.default": rng.choice(["full", "truncate(16)", "truncate(2)"]),
    }
    for node in nodes:
        if not node.children and rng.random() < 0.2:
            properties[f"write.parquet.bloom-filter-enabled.column.{node.name}"] = "true"
    target_bytes = rng.choice([60_000, 512 << 20])
    task = Task(folder, [node.iceberg() for node in nodes], properties, target_bytes)
    task.json["verify_full"] = rng.random() < 0.3

    kept = {}
    for number in range(rng.randint(1, 5)):
        table = random_rows(rng, nodes, rng.choice([0, 1, 40, 500, 1200, 2500]))
        deleted = random_deletions(rng, table.num_rows)
        stored_codec = (
            codec.replace("uncompressed", "none")
            if rng.random() < 0.8
            else rng.choice(["lz4", "snappy"])
        )
        task.add(table, deleted, **random_write_options(rng, nodes, stored_codec))
        for position, row in enumerate(table.to_pylist()):
            kept[number, position] = None if position in deleted else row
    task.json["locate"] = rng.sample(sorted(kept), min(len(kept), 40))
    return task, kept


def plain(value):
    """A form to compare: repr tells NaN and the zeros apart, and a uuid is its bytes."""
    match value:
        case dict():
            return {key: plain(item) for key, item in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
        case float():
            return repr(value)
    return getattr(value, "bytes", value)


def leaf_values(rows, leaf):
    """One value for each row, of a leaf that is in no list or map."""
    for node in leaf:
        rows = [None if row is None else row[node.name] for row in rows]
    return rows


def is_repeated(leaf):
    return any(node.kind in ("list", "map") for node in leaf)


def is_nan(value):
    return isinstance(value, float) and math.isnan(value)


def extremes(values):
    ordered = [value for value in values if value is not None and not is_nan(value)]
    if not ordered:
        return None
    key = (lambda x: (x, math.copysign(1, x))) if isinstance(ordered[0], float) else None
    return min(ordered, key=key), max(ordered, key=key)


def raised(prefix):
    """The least string or bytes above everything that starts with `prefix`, if there is one."""
    is_text = isinstance(prefix, str)
    codes = [ord(letter) for letter in prefix] if is_text else list(prefix)
    while codes and codes[-1] == (0x10FFFF if is_text else 0xFF):
        codes.pop()
    if not codes:
        return None
    codes[-1] = 0xE000 if codes[-1] == 0xD7FF else codes[-1] + 1
    return "".join(map(chr, codes)) if is_text else bytes(codes)


def expected_metrics(kind, values, mode):
    expected = {"value_count": len(values), "null_count": values.count(None)}
    if kind in ("float", "double"):
        expected["nan_count"] = sum(map(is_nan, values))
    lower, upper = extremes(values) or (None, None)
    if lower is not None and mode != "full" and kind in ("string", "binary"):
        length = int(mode.removeprefix("truncate(")[:-1])
        lower, upper = lower[:length], upper if len(upper) <= length else raised(upper[:length])
    for name, bound in ("lower_bound", lower), ("upper_bound", upper):
        if bound is not None:
            expected[name] = PRIMITIVES[kind][2](bound).hex()
    return expected


def check_metrics(file, rows, leaves, groups, mode):
    assert file["record_count"] == len(rows)
    assert file["size_bytes"] == os.path.getsize(file["path"])
    assert file["split_offsets"] == [chunks[0].pages[0].offset for _, chunks in groups]
    metrics = {column.pop("field_id"): column for column in file["columns"]}
    for number, leaf in enumerate(leaves):
        expected = {"size_bytes": sum(chunks[number].metadata[7] for _, chunks in groups)}
        if not is_repeated(leaf):
            expected |= expected_metrics(leaf[-1].kind, leaf_values(rows, leaf), mode)
        stated = {k: v.lower() if "bound" in k else v for k, v in metrics[leaf[-1].id].items()}
        assert stated == expected, leaf[-1]


def check_pages(chunk):
    assert all(page.has_right_crc for page in chunk.pages)
    encodings = [page.encoding for page in chunk.data_pages]
    assert set(encodings) <= {PLAIN, *DICTIONARY_ENCODINGS}
    assert encodings == sorted(encodings, key=lambda encoding: encoding == PLAIN)
    assert (chunk.pages[0].kind == DICTIONARY_PAGE) == (encodings[0] != PLAIN)
    assert len(chunk.pages) - len(chunk.data_pages) <= 1
    assert set(encodings) <= set(chunk.metadata[2])
    stated = {(count[1], count[2]): count[3] for count in chunk.metadata[13]}
    assert stated == Counter((page.kind, page.encoding) for page in chunk.pages)
    places = [(page.offset, page.size_bytes) for page in chunk.data_pages]
    assert [location[:2] for location in chunk.locations] == places


def comparable(kind, stored, order):
    """A bound in Parquet's plain form, or a single value, as something that sorts as values do."""
    if kind in ("string", "binary", "uuid", "fixed[3]"):
        return stored
    if kind in ("float", "double"):
        return memoryview(stored).cast(kind[0])[0]
    return int.from_bytes(stored, order, signed=True)


def check_bounds(kind, lower, upper, values):
    order = "big" if kind == "decimal(38, 2)" else "little"
    own_order = "big" if kind.startswith("decimal") else "little"
    least, most = (comparable(kind, PRIMITIVES[kind][2](x), own_order) for x in extremes(values))
    lower, upper = comparable(kind, lower, order), comparable(kind, upper, order)
    if kind in ("string", "binary"):
        assert lower <= least and most <= upper
    else:
        assert (lower, upper) == (least, most)


def check_statistics(chunk, kind, values):
    statistics = chunk.metadata[12]
    assert statistics[3] == values.count(None)
    if 5 in statistics:
        check_bounds(kind, statistics[6], statistics[5], values)

    starts = [location[2] for location in chunk.locations]
    pages = [values[a:b] for a, b in itertools.pairwise([*starts, len(values)])]
    assert [len(page) for page in pages] == [page.entry_count for page in chunk.data_pages]
    index = chunk.column_index
    assert (index is None) == any(map(is_nan, values))
    for number, page in enumerate(pages if index else []):
        assert index[5][number] == page.count(None)
        assert index[1][number] == (page.count(None) == len(page))
        if not index[1][number]:
            check_bounds(kind, index[2][number], index[3][number], page)


def entry_count(value, leaf):
    """How many pairs of levels a value of `leaf[0]` takes in the leaf's column."""
    if value is None or len(leaf) == 1:
        return 1
    if leaf[0].kind == "struct":
        return entry_count(value[leaf[1].name], leaf[1:])
    items = value if leaf[0].kind == "list" else [pair[leaf[1].name == "value"] for pair in value]
    return sum(entry_count(item, leaf[1:]) for item in items) or 1


def check_pages_start_with_rows(chunk, leaf, rows):
    sizes = (entry_count(row[leaf[0].name], leaf) for row in rows)
    entries_before = list(itertools.accumulate(sizes, initial=0))
    pages = itertools.accumulate((page.entry_count for page in chunk.data_pages), initial=0)
    starts = [*(location[2] for location in chunk.locations), len(rows)]
    assert [entries_before[row] for row in starts] == list(pages)


def check_file(file, rows, nodes, mode):
    leaves = [leaf for node in nodes for leaf in node.leaves()]
    groups = parquet_pages.row_groups(file["path"])
    check_metrics(file, rows, leaves, groups, mode)
    for row_count, chunks in groups:
        group_rows, rows = rows[:row_count], rows[row_count:]
        for leaf, chunk in zip(leaves, chunks, strict=True):
            check_pages(chunk)
            if is_repeated(leaf):
                check_pages_start_with_rows(chunk, leaf, group_rows)
            else:
                check_statistics(chunk, leaf[-1].kind, leaf_values(group_rows, leaf))


def check_case(driver, folder, seed):
    rng = random.Random(seed)
    nodes = random_schema(rng)
    task, kept = random_task(rng, folder, nodes)
    memory = rng.choice(["24MiB", "4GiB"])
    result = task.run(driver, threads=rng.randint(1, 4), requests=rng.choice([1, 8]), memory=memory)

    files = [read_file(file).to_pylist() for file in result["outputs"]]
    expected = [row for row in kept.values() if row is not None]
    assert plain([row for rows in files for row in rows]) == plain(expected)
    assert (result["input_rows"], result["deleted_rows"]) == (len(kept), len(kept) - len(expected))
    assert result["created"] == [file["path"] for file in result["outputs"]]
    for source, place in zip(task.json["locate"], result["located"], strict=True):
        assert plain(kept[source]) == plain(place and files[place[0]][place[1]])

    mode = task.json["properties"]["write.metadata.metrics.default"]
    for file, rows in zip(result["outputs"], files):
        check_file(file, rows, nodes, mode)
    for file in result["outputs"][:-1]:
        assert file["size_bytes"] >= task.json["min_file_bytes"]
    return result


def seeds(case_count):
    first = int(os.environ.get("SINTER_SEED", random.getrandbits(32)))
    for seed in range(first, first + case_count):
        print(f"SINTER_SEED={seed}")
        yield seed


def test_random_files_come_out_with_the_same_rows_and_true_metadata(driver, tmp_path):
    uses = Counter()
    for seed in seeds(CASE_COUNT):
        result = check_case(driver, tmp_path / "case", seed)
        uses.update(step for step in STEPS if result[step])
        shutil.rmtree(tmp_path / "case")
    assert all(uses[step] >= CASE_COUNT // 10 for step in STEPS), uses


def test_random_rows_keep_their_order_within_each_new_partition(driver, tmp_path):
    for seed in seeds(CASE_COUNT // 6):
        rng = random.Random(seed)
        kind = rng.choice(["int", "date", "decimal(9, 2)", "decimal(38, 2)", "timestamp", "uuid"])
        pool = [PRIMITIVES[kind][1](rng) for _ in range(4)]
        nodes = [*random_schema(rng), Node("key", 999, kind, False, null_share=0.1, pool=pool)]
        task, kept = random_task(rng, tmp_path / "case", nodes)
        field = {"source-id": 999, "field-id": 1000, "name": "key", "transform": "identity"}
        task.json["specs"].append({"spec-id": 1, "fields": [field]})
        task.json |= {"spec_id": 1, "repartition": True}
        result = task.run(driver, threads=rng.randint(1, 4), requests=rng.choice([1, 8]))

        expected, found = {}, {}
        for row in filter(None, kept.values()):
            expected.setdefault(row["key"], []).append(plain(row))
        for file in result["outputs"]:
            rows = read_file(file).to_pylist()
            found.setdefault(str(file["partition"]), []).extend(plain(rows))
            check_file(file, rows, nodes, task.json["properties"]["write.metadata.metrics.default"])
        assert {rows[0]["key"]: rows for rows in found.values()} == expected
        assert len(found) == len(expected)
        shutil.rmtree(tmp_path / "case")
