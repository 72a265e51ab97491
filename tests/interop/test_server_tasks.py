"""Lakehouses, tasks and events through the API."""

import re

import pytest

from support.lean_table import LeanTable
from support.loop import (
    BRISK,
    degraded,
    ended,
    events,
    file_count,
    run_task,
    set_policies,
    small_files,
)
from support.waiting import eventually

SECRET = "a-secret-that-stays-in"


def lakehouse(server, name, **wanted):
    return eventually(
        lambda: wanted.items() <= (now := server.get(f"lakehouses/{name}")).items() and now
    )


@pytest.mark.threads
def test_a_lakehouse_from_its_test_to_its_removal(lake, sinter, serve):
    degraded(lake, "t")
    lake.catalog.create_namespace("other")
    lake.catalog.create_table("other.u", lake.table("db.t").schema())
    server = serve(config=BRISK)
    properties = {"uri": lake.uri, "s3.access-key-id": "id", "s3.secret-access-key": SECRET}

    found = server.post("lakehouses/test", {"properties": properties})
    assert found["ok"] and found["buckets"] == sinter.json("connect")["buckets"]
    assert [each["scope"] for each in found["namespaces"]] == ["db.*", "other.*"]
    missing = server.post("lakehouses/test", {"properties": {"uri": f"{lake.uri}.not"}})
    assert not missing["connected"] and "catalog.db.not" in missing["error"]
    assert server.get("lakehouses")["total"] == 0

    body = {"name": "Prod", "properties": properties, "scope": ["db.*"]}
    added = server.post("lakehouses", body, status=201)
    assert (added["type"], added["storage_auth"], added["catalog"]) == ("sql", "keys", lake.name)
    assert added["properties"]["s3.secret-access-key"] is None
    server.post("lakehouses", body, status=409)
    server.post("lakehouses", body | {"name": "twin"}, status=409)
    server.post("lakehouses", {"name": "x", "properties": {"url": lake.uri}}, status=400)
    lakehouse(server, "prod", status="ok", tables=1)
    outside = server.post("tasks", {"command": "compact", "table": "other.u"}, status=403)
    assert "outside the scope" in outside["error"]["message"]

    server.patch("lakehouses/prod", {"properties": added["properties"], "scope": []})
    assert lakehouse(server, "prod", status="ok", tables=2)["storage_auth"] == "keys"
    scan = ended(server, server.post("lakehouses/prod/scan", status=202))
    assert {each["table"] for each in scan["result"]["tables"]} == {"db.t", "other.u"}
    assert SECRET not in f"{scan}{server.get('lakehouses')}{server.log}"

    assert server.patch("lakehouses/prod", {"enabled": False})["status"] == "disabled"
    server.post("lakehouses/prod/scan", status=409)
    server.delete("lakehouses/prod")
    server.get("lakehouses/prod", status=404)
    assert sinter.json("connect", "--list")["sources"] == []


def test_a_catalog_that_is_away_is_reported_and_taken_up_again(lake, sinter, serve):
    degraded(lake, "t")
    away = lake.database.with_suffix(".away")
    lake.database.rename(away)
    server = serve(config=BRISK | {"catalogs": {lake.name: {"uri": lake.uri}}})
    assert "catalog.db" in lakehouse(server, lake.name, status="unreachable")["error"]
    away.rename(lake.database)
    lakehouse(server, lake.name, status="ok", tables=1, error=None, origin="start")
    assert [each["level"] for each in events(server, "lakehouse.unreachable")] == ["warning"]


def test_preview_run_and_undo_with_their_receipts_and_events(lake, sinter, serve):
    table = degraded(lake, "t")
    server = serve(program=sinter, config=BRISK)
    last_id = server.get("events")["last_id"]
    options = {"target_file_size": "64MiB", "min-input-files": 2, "rewrite_all": False}

    preview = run_task(server, "compact", "db.t", options=options, dry_run=True)
    assert (preview["outcome"], preview["runs"], file_count(table)) == ("planned", [], 25)
    task = run_task(server, "compact", "db.t", options=options)
    assert (task["status"], file_count(table)) == ("done", 1)
    assert task["receipts"] == sinter.json("runs")["runs"] == task["result"]["tables"]
    assert server.get("tasks", run=task["runs"][0])["tasks"][0]["id"] == task["id"]
    log = server.get(f"tasks/{task['id']}/log")
    assert log["lines"] and not server.get(f"tasks/{task['id']}/log", after=log["last"])["lines"]

    assert run_task(server, "undo", run=task["runs"][0])["status"] == "done"
    assert file_count(table) == 25
    for command in "verify", "why", "pin", "layout-history", "flink-config":
        assert run_task(server, command, "db.t")["status"] == "done"
    failed = run_task(server, "compact", "db.missing")
    assert failed["status"] == "failed" and "missing" in failed["error"]
    # A task's plain stderr, such as a sanitizer's report, reaches the server's log.
    eventually(lambda: "sinter: db.missing" in server.log)

    eventually(lambda: events(server, "task.failed"))
    followed = []
    while (page := server.get("events", after=last_id, limit=3))["events"]:
        followed += page["events"]
        last_id = page["last_id"]
    assert [each["id"] for each in followed] == list(range(followed[0]["id"], last_id + 1))
    own = [each["kind"] for each in followed if each["task"] == task["id"]]
    assert own == ["task.started", "task.done"]


def test_a_task_keeps_the_history_that_the_policy_keeps(lake, sinter, serve):
    table = LeanTable(lake, "t", properties={"history.expire.max-snapshot-age-ms": "1"})
    for _ in range(3):
        small_files(table, 1)
    server = serve(program=sinter, config=BRISK)
    body = {"command": "expire-snapshots", "table": "db.t"}
    proposed = server.as_role("agent").post("tasks/propose", body | {"reason": "old"})
    set_policies(sinter, {"lake": {"mode": "observe", "expire_snapshots": {"older_than": "30d"}}})

    for task in server.post("tasks", body), server.post(f"tasks/{proposed['id']}/approve"):
        assert ended(server, task)["receipts"][0]["older_than_ms"] == 30 * 86_400_000
    assert len(table.refresh().snapshots) == 3
    run_task(server, "expire-snapshots", "db.t", options={"older_than": "0"})
    assert len(table.refresh().snapshots) == 1


def test_a_task_is_checked_before_it_is_queued(server):
    operator = server.as_role("operator")
    for change, status, words in [
        ({"options": {"uri": "sqlite:///other.db"}}, 400, "no such option"),
        ({"options": {"state=x": True}}, 400, "no such option"),
        ({"options": {"target_size": "1MiB"}}, 400, "unknown flag"),
        ({"options": {"target_file_size": "big"}}, 400, "big"),
        ({"table": "db.*"}, 400, "one table"),
        ({"table": None}, 400, "needs `table`"),
        ({"command": "serve"}, 400, "command"),
        ({"lakehouse": "other"}, 404, "other"),
        ({"command": "remove-orphans", "options": {"owned_folder": ["x"]}}, 403, "admin"),
        ({"command": "remove-orphans", "options": {"whole-location": True}}, 403, "admin"),
    ]:
        body = {"command": "compact", "table": "db.t"} | change
        assert words in operator.post("tasks", body, status=status)["error"]["message"]
    body = {"command": "compact", "table": "db.t", "options": {"engine": "trino://127.0.0.1:1/x"}}
    assert "not its address" in server.post("tasks", body, status=400)["error"]["message"]
    assert server.get("tasks")["total"] == 0


def test_every_command_is_in_reach_but_no_operator_names_a_place(server, sinter):
    paths = server.get("openapi.json")["paths"]
    body = paths["/api/v1/tasks"]["post"]["requestBody"]["content"]["application/json"]
    as_tasks = body["schema"]["properties"]["command"]["enum"]
    as_tasks = {re.sub("^layout-.*", "layout", each): each for each in as_tasks}
    as_routes = {"policy": "policies", "hold": "holds", "workload": "workload", "runs": "runs"}
    as_routes |= {"connect": "lakehouses/test", "engine": "engines"}
    commands = set(re.findall(r"^  ([a-z][a-z-]+)", sinter("--help").stdout, re.MULTILINE))
    local = {"demo", "serve", "mcp", "completions", "man-page"}
    assert commands - local == as_tasks.keys() | as_routes.keys()
    assert {f"/api/v1/{path}" for path in as_routes.values()} <= paths.keys()

    operator = server.as_role("operator")
    places = {
        flag: task
        for command, task in as_tasks.items()
        for flag in re.findall(
            r"^  --(\S+) \S*(?:FILE|DIR|FOLDER|LOCATION|PATH|URI|URL|=)",
            sinter(command, "--help").stdout,
            re.MULTILINE,
        )
    }
    assert {"config", "location", "owned-folder", "property"} <= places.keys()
    for flag, task in places.items():
        body = {"command": task, "table": "db.t", "options": {flag: "file:///elsewhere"}}
        body = body | {"command": "compact"} if task == "undo" else body
        message = operator.request("POST", "tasks", json=body).json()["error"]["message"]
        assert re.search("only an admin|no such option|not its address", message), flag

    moving = {"policies": {"lake": {"mode": "observe", "properties": {"write.data.path": "/x"}}}}
    operator.put("policies", moving, status=403)
    server.put("policies", moving)
    moving["policies"]["lake"]["grace"] = "2d"
    operator.put("policies", moving)
