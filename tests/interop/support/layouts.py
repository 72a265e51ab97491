"""A table, query mixes and an independent measure of pruning, for the tests of `layout`."""

import datetime
import random

import pyarrow as pa
import pyarrow.parquet as pq

from support.lake import local_path

TABLE = "db.t"
SIZE = ("--target-file-size", "16KiB")
FIRST_DAY = datetime.date(2024, 1, 1)
DAYS = 40


def make_rows(count, first=0, total=None):
    """`id` and `day` rise with the rows. The rest are independent of them and of each other."""
    rng = random.Random(first)
    ids = range(first, first + count)
    return pa.table(
        {
            "id": pa.array(ids, pa.int64()),
            "day": [FIRST_DAY + datetime.timedelta(n * DAYS // (total or count)) for n in ids],
            "a": [rng.randrange(1000) for _ in ids],
            "b": [rng.randrange(1000) for _ in ids],
            "kind": [rng.choice(["x"] * 9 + ["y"] * 9 + [None]) for _ in ids],
            "name": [f"n{rng.randrange(5000):04}" for _ in ids],
            "value": [rng.random() for _ in ids],
        }
    )


def create(lake, rows=32_000, files=4, partition_by=None, **options):
    batches = [make_rows(rows // files, first, rows) for first in range(0, rows, rows // files)]
    table = lake.create(TABLE, [], schema=batches[0].schema, **options)
    if partition_by:
        with table.update_spec() as spec:
            spec.add_field(*partition_by)
    for batch in batches:
        table.append(batch)


def lookups(column, count=40, seed=0):
    rng = random.Random(seed)
    return [
        f"SELECT sum(value) FROM {TABLE} WHERE {column} = {rng.randrange(1000)}"
        for _ in range(count)
    ]


def learn(program, queries, **options):
    path = program.home / f"queries-{random.getrandbits(64):x}.sql"
    path.write_text("".join(f"{query};\n" for query in queries))
    program("workload", "import", path, **options)


def advise(program, *flags, **options):
    return program.json("layout", "advise", TABLE, *SIZE, *flags, **options)


def best_order(advice):
    """The first candidate that keeps the partition spec."""
    return next(each for each in advice["candidates"] if not each["changes_spec"])


def fetched(lake, filters, columns):
    """The mean bytes of `columns`, and files, that PyIceberg plans to read for each filter."""
    table, size, count = lake.table(TABLE), 0, 0
    for row_filter in filters:
        for task in table.scan(row_filter=row_filter).plan_files():
            footer = pq.read_metadata(local_path(task.file.file_path))
            groups = map(footer.row_group, range(footer.num_row_groups))
            chunks = [group.column(n) for group in groups for n in range(group.num_columns)]
            size += sum(c.total_compressed_size for c in chunks if c.path_in_schema in columns)
            count += 1
    return size / len(filters), count / len(filters)
