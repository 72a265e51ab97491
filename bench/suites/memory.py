"""Sinter's peak memory as the data and the deletes grow."""

from functools import partial

from clicks import clicks
from contenders import run_sinter
from datasets import TABLE, dataset
from race import measure
from report import mebibytes, progress, seconds
from suites.deletes import delete_by_equality, one_percent_of_keys

_LIMIT_MIB = 256
_STORED_KEY_BYTES = 40  # A UUID as text, and its length.
_DELETE_FILE_COUNT = 20


@dataset("The click-stream's files, ten times over")
def clicks_ten_times(bench, lake):
    source = clicks.open(bench)
    table = source.copy_into(lake).table(TABLE)
    links = []
    for copy_number in range(9):
        for path in source.data:
            link = lake.directory / f"{copy_number}-{path.name}"
            link.hardlink_to(path)
            links.append(f"file://{link}")
    table.add_files(links)


@dataset(f"Click-stream with equality deletes ten times the size of {_LIMIT_MIB} MiB")
def huge_equality_deletes(bench, lake):
    source = clicks.open(bench)
    source.copy_into(lake)
    count = 10 * _LIMIT_MIB * 2**20 // _STORED_KEY_BYTES // _DELETE_FILE_COUNT
    for part in range(_DELETE_FILE_COUNT):
        in_part = f"hash(event_id, 1) % {_DELETE_FILE_COUNT} = {part}"
        present = f"{one_percent_of_keys(source)} AND {in_part}"
        absent = f"SELECT md5('{part}/' || range)::UUID::VARCHAR FROM range({count})"
        delete_by_equality(bench, lake, f"{present} UNION ALL {absent}", "uncompressed")


def peaks(bench, datasets, flags=()):
    """Compacts each dataset once, prints a table, and returns the peaks in MiB."""
    rows, peaks_mib = [], []
    for data in datasets:
        source = data.open(bench)
        progress(f"{bench.report.case}: {data.name}")
        cost = measure(bench, source, partial(run_sinter, flags=flags), repeats=1, scans=False).cost
        times = [seconds(cost.wall_seconds), seconds(cost.cpu_seconds)]
        rows.append([source.describe(), *times, mebibytes(cost.peak_bytes)])
        peaks_mib.append(cost.peak_bytes / 2**20)
    bench.report.table(["Input", "Wall", "CPU", "Peak memory"], rows)
    return peaks_mib


def ten_times_the_data(bench):
    small, large = peaks(bench, [clicks, clicks_ten_times])
    bench.report.at_most("peak memory", large, 1024, " MiB")
    bench.report.at_most("peak memory against a tenth of the data", large / small, 1.1)


def deletes_beyond_the_limit(bench):
    (peak,) = peaks(bench, [huge_equality_deletes], ["--memory-limit", f"{_LIMIT_MIB}MiB"])
    bench.report.at_most("peak memory", peak, _LIMIT_MIB, " MiB")


CASES = {"ten-times": ten_times_the_data, "equality-deletes": deletes_beyond_the_limit}
