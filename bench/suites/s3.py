"""Compacting small files on S3, with and without the delay of a distant store."""

from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.manifest import DATA_FILE_TYPE, DataFile

from clicks import clicks
from datasets import TABLE, dataset
from measure import measure_command, measure_inside, median_run
from report import mebibytes, progress, seconds
from support.fault_proxy import FaultProxy
from support.lake import Lake, local_path
from support.object_stores import property_flags, start_s3
from support.program import binary

FILE_COUNT = 5000
DELAY_SECONDS = 0.03


@dataset("Click-stream in 5,000 files, with page CRCs and few dictionaries")
def clicks_5000(bench, lake):
    source = clicks.open(bench)
    rows = pa.concat_tables(pq.read_table(path) for path in source.data)
    step = len(rows) // FILE_COUNT
    options = {
        "compression": "zstd",
        "write_page_checksum": True,
        "store_schema": False,
        "use_dictionary": ["event_type", "country", "device"],
    }
    paths = [lake.directory / f"{number}.parquet" for number in range(FILE_COUNT)]
    for number, path in enumerate(paths):
        pq.write_table(rows.slice(number * step, step), path, **options)
    properties = {"write.parquet.compression-codec": "zstd"}
    table = lake.catalog.create_table(TABLE, source.schema, properties=properties)
    table.add_files([f"file://{path}" for path in paths], check_duplicate_files=False)


class RemoteTable:
    """A copy of a dataset in the store. Each run registers it in a catalog of its own."""

    def __init__(self, bench, source, store):
        self.bench, self.source, self.store = bench, source, store
        self.warehouse = store.new_prefix() + "warehouse"
        with bench.scratch() as directory, ThreadPoolExecutor(4) as pool:
            table = self._new_lake(directory).catalog.create_table(
                TABLE, source.schema, properties=source.metadata["properties"]
            )
            with table.transaction() as change, change.update_snapshot().fast_append() as append:
                for file in pool.map(self._upload, source.data_files):
                    append.append_data_file(file)
            self.metadata_location = table.metadata_location

    def _new_lake(self, directory):
        return Lake(directory, warehouse=self.warehouse, properties=self.store.properties)

    def _upload(self, file):
        local = local_path(file.file_path)
        path = f"{self.warehouse}/inputs/{local.name}"
        self.store.put(path, local.read_bytes())
        names = (field.name for field in DATA_FILE_TYPE[2].fields)
        fields = {name: getattr(file, name, None) for name in names}
        return DataFile.from_args(**fields | {"file_path": path})

    def measure(self, compact, url):
        """Returns the Cost of `compact(bench, lake, properties)`, having checked its rows."""
        with self.bench.scratch() as directory:
            lake = self._new_lake(directory)
            lake.catalog.register_table(TABLE, self.metadata_location)
            cost = compact(self.bench, lake, self.store.properties_via(url))
            for number, file in enumerate(lake.data_files(TABLE)):
                if "/inputs/" in file.file_path:
                    raise SystemExit(f"{file.file_path} was not rewritten")
                (directory / f"{number}.parquet").write_bytes(self.store.get(file.file_path))
            found = self.source.checksum(f"FROM read_parquet('{directory}/*.parquet')")
            if found != self.source.live_checksum:
                raise SystemExit(f"wrong rows: {found}, not {self.source.live_checksum}")
        return cost


def with_sinter(bench, lake, properties):
    command = [binary("sinter"), "compact", TABLE, *lake.flags, *property_flags(properties)]
    state = ["--state", lake.directory / "state"]
    return measure_command([*command, *state, *bench.options.sinter_flags])[0]


def with_spark(bench, lake, properties):
    java = {
        "io-impl": "org.apache.iceberg.aws.s3.S3FileIO",
        "s3.path-style-access": "true",
        "client.region": properties["s3.region"],
    }
    spark = bench.spark.use(lake, properties | java)
    return measure_inside(
        spark.jvm.ProcessHandle.current().pid(),
        lambda: spark.sql(f"CALL system.rewrite_data_files('{TABLE}')"),
    )


def small_files(bench):
    source = clicks_5000.open(bench)
    bench.report.text(source.describe())
    runs = {
        "direct": ("sinter", "Sinter, no proxy", with_sinter, None),
        "near": ("sinter", "Sinter, no delay", with_sinter, 0),
        "far": ("sinter", "Sinter, 30 ms", with_sinter, DELAY_SECONDS),
        "spark": ("spark", "Spark, 30 ms", with_spark, DELAY_SECONDS),
    }
    costs, gets, rows = {}, {}, []
    with bench.scratch() as directory, start_s3(directory) as store, FaultProxy(store.url) as proxy:
        progress("uploading the table")
        table = RemoteTable(bench, source, store)
        for name, (contender, label, compact, delay_seconds) in runs.items():
            if contender not in bench.options.only:
                continue
            progress(f"{bench.report.case}: {label}")
            proxy.delay_s = delay_seconds
            is_direct = delay_seconds is None
            repeats = []
            for _ in range(1 if contender == "spark" else bench.options.repeats):  # Minutes each.
                proxy.clear()
                repeats.append(table.measure(compact, store.url if is_direct else proxy.url))
            cost = median_run(repeats)
            costs[name], gets[name] = cost.wall_seconds, len(proxy.received("^GET .*/inputs/"))
            counts = ["", ""] if is_direct else [f"{len(proxy.requests):,}", f"{gets[name]:,}"]
            times = [seconds(cost.wall_seconds), seconds(cost.cpu_seconds)]
            rows.append([label, *times, mebibytes(cost.peak_bytes), *counts])

    bench.report.table(["", "Wall", "CPU", "Peak memory", "Requests", "GETs of inputs"], rows)
    if "far" in costs:
        bench.report.at_most("GETs per input file", gets["far"] / FILE_COUNT, 1)
        bench.report.at_most("time against no delay", costs["far"] / costs["near"], 1.5)
    if {"far", "spark"} <= costs.keys():
        bench.report.at_least("speed against Spark", costs["spark"] / costs["far"], 5)


CASES = {"small-files": small_files}
