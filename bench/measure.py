"""Measures wall time, CPU time and peak resident memory."""

import os
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from support import deps


@dataclass
class Cost:
    wall_seconds: float
    cpu_seconds: float
    peak_bytes: int


def measure_command(command):
    """Runs a program, start-up included. Returns its Cost and what it printed."""
    # A child of this large process would inherit its peak memory; a child of time(1) does not.
    timer = deps.program("time", "time")
    with tempfile.NamedTemporaryFile("r") as usage:
        arguments = [timer, "--format=%U %S %M", f"--output={usage.name}", *map(str, command)]
        start = time.perf_counter()
        result = subprocess.run(arguments, capture_output=True, text=True)
        wall_seconds = time.perf_counter() - start
        if result.returncode != 0:
            raise SystemExit(f"{command[0]} failed:\n{result.stderr}{result.stdout}")
        user, system, peak_kib = usage.read().split()
    return Cost(wall_seconds, float(user) + float(system), int(peak_kib) * 1024), result.stdout


def measure_inside(pid, work):
    """The Cost to a running process of `work()`."""
    process = psutil.Process(pid)
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # Resets the peak to the present size.
    cpu_before = sum(process.cpu_times()[:4])
    wall_seconds = time_call(work)
    cpu_seconds = sum(process.cpu_times()[:4]) - cpu_before
    peak_kib = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()).group(1)
    return Cost(wall_seconds, cpu_seconds, int(peak_kib) * 1024)


def median_run(runs, cost_of=lambda run: run):
    """The run with the median wall time. Each is a Cost, unless `cost_of` finds its Cost."""
    return sorted(runs, key=lambda run: cost_of(run).wall_seconds)[len(runs) // 2]


def time_call(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def fsync_tree(directory):
    """Gives a peer's output the durability that Sinter gives its own."""
    for path in [*directory.rglob("*"), directory]:
        descriptor = os.open(path, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)
