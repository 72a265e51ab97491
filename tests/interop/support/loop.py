"""For tests of the server's loop: tables to degrade, and ways to wait for what follows."""

import contextlib
import json
import sqlite3

from support.lean_table import BY_REGION, LeanTable, make_rows
from support.waiting import eventually

BRISK = {
    "scheduler": {"min_check_interval": "200ms", "max_check_interval": "500ms"},
    "engines": {"native": {"min_free_memory": "1MiB", "max_jobs": 8}},
}
AUTO = {"lake": {"mode": "auto"}}
ACTIVE = ("queued", "running")


def small_files(table, count=25):
    first = sum(file.record["record_count"] for file in table.refresh().live())
    rows = (make_rows([serial], ["a"]) for serial in range(first, first + count))
    table.commit("append", [file for row in rows for file in table.data_files(row)])
    return table


def degraded(lake, name, count=25):
    return small_files(LeanTable(lake, name, partition_fields=[BY_REGION]), count)


def file_count(table):
    return len(table.refresh().live(content=0))


def set_policies(sinter, policies):
    path = sinter.home / "policies.json"
    path.write_text(json.dumps({"policies": policies}))
    sinter("policy", "apply", path)


def ended(server, task):
    """The task, once it is over."""
    path = f"tasks/{task['id']}"
    return eventually(lambda: (now := server.get(path))["status"] not in ACTIVE and now)


def run_task(server, command, table=None, **rest):
    return ended(server, server.post("tasks", {"command": command, "table": table, **rest}))


def events(server, kind):
    return server.get("events", kind=kind)["events"]


def stored(sinter, query, *values):
    """One value, or None, from the SQLite store of `sinter`."""
    with contextlib.closing(sqlite3.connect(sinter.home / "state/sinter/state.db")) as store:
        return (store.execute(query, values).fetchone() or [None])[0]


def plan_status(sinter, table):
    """What the scheduler last made of a table."""
    return stored(sinter, "SELECT status FROM sinter_table_plans WHERE table_name = ?", table)
