"""The server left alone: what it notices, what it runs, and what it survives."""

import collections
import concurrent.futures
import contextlib
import itertools
import json
import os
import random
import signal
import sqlite3
import subprocess
import threading
import time
from pathlib import Path

import psycopg2
import pytest

from support import deps
from support.lean_table import BY_REGION, LeanTable
from support.loop import (
    AUTO,
    BRISK,
    degraded,
    ended,
    events,
    file_count,
    plan_status,
    run_task,
    set_policies,
    small_files,
    stored,
)
from support.mock_server import MockServer, Reply
from support.waiting import eventually
from test_live_writer import Upserter

SECONDS = float(os.environ.get("SINTER_LIVE_SECONDS", "3"))
STUCK = {"SINTER_HOOK_FAULT": "reject:all"}  # A task retries its commit for minutes.


@pytest.fixture
def state_flags():
    """These tests read the SQLite store, or bring PostgreSQL themselves."""
    return []


def tasks(server, status=None):
    return server.get(f"tasks?status={status}" if status else "tasks")["tasks"]


def stuck_task(server):
    """A running task that has stored a receipt."""
    (task,) = eventually(lambda: tasks(server, status="running"))
    return eventually(lambda: (now := server.get(f"tasks/{task['id']}"))["runs"] and now)


def children(server):
    """The process id of each running task, by its id."""
    found = {}
    for thread in Path(f"/proc/{server.process.pid}/task").iterdir():
        with contextlib.suppress(OSError):  # Either may have just ended.
            for pid in (thread / "children").read_text().split():
                words = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
                if "--task" in words:
                    found[words[2]] = int(pid)
    return found


@contextlib.contextmanager
def commits_held_up(lake):
    with contextlib.closing(sqlite3.connect(lake.database, timeout=60)) as catalog:
        catalog.execute("BEGIN IMMEDIATE")
        yield


def compact(server, table):
    """A task that has begun its run."""
    task = server.post("tasks", {"command": "compact", "table": table})
    eventually(lambda: server.get(f"tasks/{task['id']}")["runs"])
    return task


def query(uri, sql, *values):
    with contextlib.closing(psycopg2.connect(uri)) as connection:
        cursor = connection.cursor()
        cursor.execute(sql, values)
        return cursor.fetchall()


@pytest.mark.threads
def test_it_observes_until_a_policy_and_then_follows_commits_and_holds(lake, sinter, serve):
    table, held = degraded(lake, "t"), degraded(lake, "held")
    sinter("hold", "db.h*", "--reason", "backfill")
    server = serve(program=sinter, config=BRISK)
    eventually(lambda: plan_status(sinter, "db.t") == "observed")
    assert plan_status(sinter, "db.held") == "held" and not tasks(server)

    set_policies(sinter, AUTO)
    eventually(lambda: plan_status(sinter, "db.t") == "nothing-due")
    assert (file_count(table), file_count(held)) == (1, 25)
    (task,) = (ended(server, each) for each in tasks(server))
    receipts = task["receipts"]
    assert (task["author"], task["outcome"]) == ("autopilot", "done")
    assert {each["run"] for each in receipts} == {
        each["run"] for each in sinter.json("runs")["runs"]
    }

    small_files(table)
    late = degraded(lake, "late")
    sinter("hold", "db.h*", "--release")
    eventually(lambda: file_count(late) == file_count(held) == 1 and file_count(table) <= 2)
    assert sorted(table.serials()) == list(range(50))

    lake.catalog.drop_table("db.late")
    eventually(lambda: plan_status(sinter, "db.late") is None)
    lines = [json.loads(line) for line in server.log.splitlines()]
    assert any(each.get("event") == "task.done" and each["table"] == "db.t" for each in lines)


def test_a_table_that_cannot_be_planned_does_not_stop_the_rest(lake, sinter, serve):
    table = degraded(lake, "t")
    with contextlib.closing(sqlite3.connect(lake.database)) as catalog, catalog:
        catalog.executemany(
            "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name,"
            " metadata_location) VALUES (?, 'db', ?, ?)",
            [(lake.name, name, f"{table.location}/missing.json") for name in ["", *"abcdefgh"]],
        )
    server = serve(program=sinter, config=BRISK | {"policies": AUTO})
    eventually(lambda: file_count(table) == 1)
    reported = sorted(each["table"] for each in events(server, "table.unreadable"))
    assert reported == ["db.``", *(f"db.{name}" for name in "abcdefgh")]


def test_an_approval_is_carried_out(lake, sinter, serve):
    table = degraded(lake, "t")
    set_policies(sinter, {"lake": {"mode": "approve"}})
    server = serve(program=sinter, config=BRISK)
    eventually(lambda: events(server, "plan.needs-approval"))
    (plan,) = server.get("approvals")["approvals"]
    assert file_count(table) == 25 and not tasks(server)
    server.post(f"approvals/{plan['id']}/approve")
    eventually(lambda: file_count(table) == 1)


def test_a_budget_holds_for_a_round_and_goes_to_the_best_table(lake, sinter, serve):
    mild, worst = degraded(lake, "mild"), degraded(lake, "worst", 80)
    config = BRISK | {"policies": {"lake": {"budget": {"tables": 1}}}}

    def start(length):
        return serve(program=sinter, config=config | {"scheduler": {"round": length}})

    server = start("1000d")
    eventually(lambda: plan_status(sinter, "db.worst") == "nothing-due")
    assert plan_status(sinter, "db.mild") == "over-budget"
    assert (file_count(worst), file_count(mild), len(tasks(server))) == (1, 25, 1)
    server.stop()
    start("1s")
    eventually(lambda: file_count(mild) == 1)


def test_tables_wait_in_line_while_the_machine_has_no_room(lake, sinter, serve):
    for number in range(8):
        degraded(lake, f"t{number}", 6)
    policies = {"lake": {"compact": {"surplus_files": 2}}}
    config = BRISK | {"policies": policies, "engines": {"native": {"min_free_memory": "1000TiB"}}}
    server = serve(program=sinter, config=config)
    longest = "SELECT max(not_before_ms - last_task_ms) FROM sinter_table_plans WHERE stalls = 1"
    eventually(lambda: (stored(sinter, longest) or 0) >= 7000)
    assert {each["outcome"] for each in tasks(server, status="done")} == {"deferred"}


@pytest.mark.threads
def test_a_crashing_task_fails_only_its_run(lake, sinter, serve):
    tables = degraded(lake, "doomed"), degraded(lake, "spared")
    server = serve(program=sinter, config=BRISK)
    with commits_held_up(lake):
        doomed, spared = (compact(server, table.name) for table in tables)
        os.kill(children(server)[doomed["id"]], signal.SIGKILL)
        doomed = ended(server, doomed)
    assert doomed["status"] == "failed" and "signal 9" in doomed["error"]
    assert [each["status"] for each in doomed["receipts"]] == ["interrupted"]
    assert ended(server, spared)["status"] == "done"
    assert [file_count(table) for table in tables] == [25, 1]
    assert run_task(server, "maintain", "db.doomed")["outcome"] == "done"


@pytest.mark.threads
def test_failures_share_an_alert_which_is_retried(lake, hooked, serve, cleanup):
    names = {degraded(lake, name).name for name in ("<!channel>", "u")}
    seen, accepted = [], []

    def answer(request):
        (group,) = request.json()["groups"]
        seen.append(group)
        if len(seen) == 1 or {each["table"] for each in group["events"]} != names:
            return Reply(503)
        accepted.append(request.json())
        return Reply(200)

    alerts = {"webhook": f"{cleanup(MockServer(answer)).url}/secret-path", "group_wait": "1s"}
    config = BRISK | {"policies": AUTO, "alerts": alerts}
    server = serve(program=hooked, config=config, env={"SINTER_HOOK_FAULT": "kill:all"})
    message = eventually(lambda: accepted)[0]
    (group,) = message["groups"]
    assert (group["kind"], group["events"][0]) == ("task.failed", seen[0]["events"][0])
    assert "&lt;!channel&gt;" in message["text"] and "<" not in message["text"]
    assert "answered 503" in server.log and "secret-path" not in server.log


@pytest.mark.threads
def test_sigterm_lets_a_task_finish_and_leaves_the_queue_to_the_next_server(lake, sinter, serve):
    table = degraded(lake, "t")
    server = serve(program=sinter, config=BRISK | {"scheduler": {"drain": "5m"}})
    with commits_held_up(lake):
        running = compact(server, "db.t")
        queued = server.post("tasks", {"command": "pin", "table": "db.t"})
        server.process.send_signal(signal.SIGTERM)
        eventually(lambda: "waiting up to" in server.log)
        server.get("/readyz", status=503)
        server.get("/healthz")
    assert server.process.wait(60) == 0 and file_count(table) == 1
    assert [each["operation"] for each in sinter.json("runs")["runs"]] == ["compact"]

    server = serve(program=sinter, config=BRISK)
    assert [ended(server, task)["status"] for task in (running, queued)] == ["done", "done"]


@pytest.mark.threads
def test_sigterm_interrupts_a_task_that_outlasts_the_drain(lake, hooked, sinter, serve):
    table = degraded(lake, "t")
    config = BRISK | {"policies": AUTO}
    server = serve(program=hooked, config=config | {"scheduler": {"drain": "500ms"}}, env=STUCK)
    task = stuck_task(server)
    server.stop()
    (receipt,) = sinter.json("runs", "--run", task["runs"][0])["runs"]
    assert "elapsed_ms" in receipt

    server = serve(program=sinter, config=config)
    assert server.get(f"tasks/{task['id']}")["error"] == "the server was stopped"
    eventually(lambda: file_count(table) == 1)


def test_nothing_is_stuck_after_a_crash(lake, hooked, sinter, serve):
    table = degraded(lake, "t")
    config = BRISK | {"policies": AUTO}
    server = serve(program=hooked, config=config, env=STUCK)
    task = stuck_task(server)
    server.kill()

    server = serve(program=sinter, config=config)
    assert ended(server, task)["status"] == "interrupted"
    eventually(lambda: file_count(table) == 1 and not tasks(server, status="active"))
    assert all("elapsed_ms" in each for each in sinter.json("runs")["runs"])


@pytest.mark.threads
def test_a_replica_that_was_cut_off_gives_up_its_task_and_nobody_shares_the_table(
    lake, hooked, sinter, serve, postgresql_state
):
    table = degraded(lake, "t")
    flags = [*lake.flags, "--state", postgresql_state]
    first = serve(program=hooked.with_flags(*flags), config=BRISK, env=STUCK)
    eventually(lambda: events(first, "lakehouse.ok"))
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    its_own = [pid for (pid,) in query(postgresql_state, f"SELECT pid {others}")]
    task = compact(first, "db.t")
    eventually(lambda: first.get(f"tasks/{task['id']}")["progress"]["done_bytes"])

    second = serve(program=sinter.with_flags(*flags), config=BRISK)
    first.process.send_signal(signal.SIGSTOP)
    try:
        cut = f"SELECT pg_terminate_backend(pid) {others} AND pid = ANY(%s)"
        query(postgresql_state, cut, its_own)
        assert ended(second, task)["status"] == "interrupted"
        assert run_task(second, "maintain", "db.t")["outcome"] == "leased"
    finally:
        first.process.send_signal(signal.SIGCONT)
    eventually(lambda: "sinter_running_tasks 0" in first.request("GET", "/metrics").text)
    eventually(lambda: "sinter_scheduler 0" in first.request("GET", "/metrics").text)
    assert len(events(first, "task.interrupted")) == 1
    first.stop()
    assert run_task(second, "maintain", "db.t")["outcome"] == "done" and file_count(table) == 1


@pytest.mark.threads
def test_a_task_can_be_cancelled_and_keeps_rivals_queued(lake, hooked, serve):
    table = degraded(lake, "t")
    server = serve(program=hooked, config=BRISK, env=STUCK)
    first = compact(server, "db.t")
    second = server.post("tasks", {"command": "compact", "table": "`db`.`t`"})
    third = server.post("tasks", {"command": "pin", "table": "db.t"})
    log = eventually(
        lambda: (now := server.get(f"tasks/{first['id']}/log"))["progress"]["done_bytes"] and now
    )
    assert log["status"] == "running" and log["progress"]["step"] == "compact" and log["lines"]
    time.sleep(0.6)
    assert server.post(f"tasks/{second['id']}/cancel")["started_at"] is None

    server.patch(f"lakehouses/{first['lakehouse']}", {"scope": ["other.*"]})
    server.post(f"tasks/{first['id']}/cancel")
    task = ended(server, first)
    assert task["status"] == "cancelled" and task["cancelled_by"] and file_count(table) == 25
    assert task["receipts"][0]["status"] == "stopped"
    assert "outside the scope" in ended(server, third)["error"]
    server.post(f"tasks/{first['id']}/cancel", status=409)


def test_it_says_when_the_store_is_away_and_carries_on_after(lake, sinter, serve, postgresql_state):
    table = degraded(lake, "t")
    shared = sinter.with_flags(*lake.flags, "--state", postgresql_state)
    server = serve(program=shared, config=BRISK)
    viewer = server.as_role("viewer")
    eventually(lambda: viewer.get("plans")["total"])
    address, name = postgresql_state.rsplit("/", 1)
    with contextlib.closing(psycopg2.connect(f"{address}/postgres")) as connection:
        connection.autocommit = True
        run = connection.cursor().execute
        run(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        run(
            "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = %s",
            [name],
        )
        server.get("/readyz", status=503)
        server.get("/healthz")
        viewer.get("tables", status=503)
        server.get("tables", status=503)
        eventually(lambda: "sinter_scheduler 0" in server.request("GET", "/metrics").text)
        assert "sinter_store_up 0\n" in server.request("GET", "/metrics").text
        run(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    server.get("/readyz")
    server.put("policies", {"policies": AUTO})
    eventually(lambda: file_count(table) == 1)


def test_metrics_suit_prometheus(lake, sinter, serve):
    degraded(lake, "t")
    server = serve(config=BRISK)
    server.post("lakehouses", {"name": 'a "b" \\', "properties": {"uri": lake.uri}})
    eventually(lambda: plan_status(sinter, "db.t"))
    text = server.request("GET", "/metrics", headers={"Authorization": None}).text
    assert 'sinter_data_files{lakehouse="a \\"b\\" \\\\"} 25\n' in text
    assert "sinter_scheduler 1\n" in text and "db.t" not in text
    check = [deps.program("promtool", "prometheus"), "check", "metrics"]
    assert subprocess.run(check, input=text, text=True).returncode == 0


def write_while(writers, act):
    """Has the writers commit while `act` is called: for SECONDS, and then until it is true."""
    stop, deadline = threading.Event(), time.monotonic() + SECONDS
    with concurrent.futures.ThreadPoolExecutor(len(writers)) as pool:
        writing = [pool.submit(writer.run, 0.1, stop) for writer in writers]
        try:
            eventually(lambda: act() and time.monotonic() > deadline, SECONDS + 180)
        finally:
            stop.set()
        for each in writing:
            each.result()


def assert_healthy(server, sinter, duck, writers):
    def settled():
        if tasks(server, status="active"):
            return None
        plans = sinter.json("plan")["tables"]
        return all(each["status"] == "nothing-due" for each in plans) and plans

    assert {each["grade"] for each in eventually(settled, 120)} <= {"A", "B"}
    for writer in writers:
        table = writer.table.refresh()
        rows = duck.table_rows(table.name, columns="key, serial")
        assert sorted(rows) == sorted(writer.expected.items())
        # Each commit adds a delete file to each of three partitions, and 20 in one are due.
        assert len(table.deletes()) < 60 and file_count(table) < 70


def upserters(lake):
    return [Upserter(LeanTable(lake, f"v{n}", n, [BY_REGION]), n) for n in (2, 3)]


def own_snapshots(table):
    """(run, snapshot id) for each of Sinter's commits."""
    summaries = {key: each["summary"] for key, each in table.snapshots.items()}
    return [(each["sinter.run"], key) for key, each in summaries.items() if "sinter.run" in each]


def test_left_alone_beside_live_writers_it_keeps_the_lake_healthy(lake, sinter, serve, duck):
    writers = upserters(lake)
    set_policies(sinter, AUTO)
    server = serve(program=sinter, config=BRISK)

    def each_was_maintained_twice():
        done = [each["table"] for each in tasks(server) if each["outcome"] == "done"]
        return all(done.count(writer.table.name) > 1 for writer in writers)

    write_while(writers, each_was_maintained_twice)
    assert_healthy(server, sinter, duck, writers)
    assert not tasks(server, status="failed")


def test_commands_work_beside_it(lake, sinter, serve):
    table = degraded(lake, "t")
    server = serve(program=sinter, config=BRISK)
    eventually(lambda: plan_status(sinter, "db.t") == "observed")
    with commits_held_up(lake):
        task = compact(server, "db.t")
        eventually(lambda: server.get(f"tasks/{task['id']}")["progress"]["done_bytes"])
        assert sinter.json("maintain", "db.t")["tables"][0]["status"] == "leased"
        assert [each["status"] for each in sinter.json("runs")["runs"]] == ["running"]
    assert ended(server, task)["status"] == "done"

    small_files(table)
    (receipt,) = sinter.json("compact", "db.t")["tables"]
    assert server.get(f"runs/{receipt['run']}")["status"] == "done"
    assert table.serials() == list(range(50)) and file_count(table) == 1


@pytest.mark.threads
def test_replicas_killed_at_random_never_share_a_table_and_lose_no_receipt(
    lake, sinter, serve, duck, postgresql_state
):
    seed = int(os.environ.get("SINTER_SEED", random.SystemRandom().randrange(10**9)))
    print(f"SINTER_SEED={seed}")
    rng, writers = random.Random(seed), upserters(lake)
    shared = sinter.with_flags(*lake.flags, "--state", postgresql_state)
    set_policies(shared, AUTO)
    replicas = [serve(program=shared, config=BRISK) for _ in range(2)]
    kills = []  # For each, how many tasks died with the server.

    def kill_one():
        eventually(lambda: children(replicas[0]) or children(replicas[1]))
        time.sleep(rng.random() / 2)
        index = rng.randrange(2)
        victim = replicas[index]
        victim.process.send_signal(signal.SIGSTOP)
        # With its tasks, as when a container is killed, or alone.
        doomed = children(victim).values() if rng.random() < 0.5 else []
        for pid in doomed:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        victim.kill()
        kills.append(len(doomed))
        replicas[index] = serve(program=shared, config=BRISK)
        return len(kills) >= 4

    write_while(writers, kill_one)
    assert_healthy(replicas[0], shared, duck, writers)
    eventually(lambda: sum(r["scheduler"] for r in replicas[1].get("replicas")["replicas"]) == 1)
    eventually(lambda: not tasks(replicas[1], status="active"))
    assert not tasks(replicas[1], status="failed")

    columns = "id, table_name, status, started_ms, receipt"
    runs = query(postgresql_state, f"SELECT {columns} FROM sinter_runs ORDER BY started_ms")
    statuses = [status for _, _, status, _, _ in runs]
    print(f"{len(kills)} kills, with {sum(kills)} tasks; runs: {collections.Counter(statuses)}")
    assert "running" not in statuses and statuses.count("interrupted") <= sum(kills)
    receipts = {run: json.loads(text) | {"status": status} for run, _, status, _, text in runs}
    for writer in writers:
        table = writer.table.refresh()
        own = [(start, receipts[run]) for run, name, _, start, _ in runs if name == table.name]
        for (start, receipt), (next_start, _) in itertools.pairwise(own):
            assert start + receipt.get("elapsed_ms", 0) <= next_start + 2  # Two clocks round.
        assert own_snapshots(table)
        for run, snapshot_id in own_snapshots(table):
            receipt = receipts[run]
            assert receipt["status"] == "interrupted" or snapshot_id in receipt["snapshot_ids"]
