"""The web UI in Chromium, against the real server.

Every test also fails on a console error, a breach of the Content-Security-Policy or a request to
another host.
"""

import contextlib
import datetime
import re
import sqlite3
from urllib.parse import quote

import pyarrow as pa
import pytest
from playwright.sync_api import expect

from support.browser import TABLE_TABS, Visitor, chromium, demo_screens
from support.lake import Lake
from support.lean_table import BY_REGION, LeanTable, make_rows
from support.loop import BRISK, degraded, ended, file_count, set_policies, small_files
from support.rows import assert_same_rows
from support.service import free_port
from support.trino_stand_in import TrinoStandIn

pytestmark = pytest.mark.xdist_group("browser")

MARKUP = "<img src=x onerror=alert(1)>"
EMPTY = {
    "/tables": "Connect a lakehouse",
    "/layout": "Upload a query log",
    "/runs": "Nothing has run yet",
    "/policies": "Choose a mode",
    "/cost": "Nothing ran",
    "/": "Connect your first lakehouse",
}


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def visit(browser, cleanup):
    @contextlib.contextmanager
    def watched(server):
        with contextlib.closing(Visitor(browser, server)) as visitor:
            yield visitor
        assert not visitor.problems, "\n".join(visitor.problems)

    return lambda server: cleanup(watched(server))


def connect(user, lake):
    user.follow("Connect a lakehouse")
    user.field("Name").fill("prod")
    user.field("Type").select_option("sql")
    user.field("URI").fill(lake.uri + ".missing")
    user.press("Test the connection")
    expect(user.page.get_by_role("alert")).to_contain_text("catalog.db.missing")
    for closed in ("Storage", "Review", "Next"):
        expect(user.button(closed)).to_be_disabled()

    user.field("URI").fill(lake.uri)
    user.press("Test the connection")
    user.sees("Found 2 namespaces and 2 tables")
    expect(user.button("Storage")).to_be_enabled()
    expect(user.button("Review")).to_be_disabled()
    user.field("Name").fill("changed")
    expect(user.button("Storage")).to_be_disabled()
    user.field("Name").fill("prod")
    user.page.get_by_role("checkbox", name="scratch").uncheck()
    user.audit()

    user.press("Next")
    expect(user.page.get_by_role("row", name="own disk")).to_contain_text("Readable")
    user.audit()
    user.press("Next")
    user.sees("db.*")
    user.press("Save and scan")


def test_an_empty_install_reaches_a_better_grade_and_its_receipt(serve, lake, visit):
    table = degraded(lake, "events", 210)
    rows = lake.rows("db.events")
    lake.catalog.create_namespace("scratch")
    lake.create("scratch.notes", [pa.table({"id": [1]})])
    server = serve(config=BRISK)
    user = visit(server)
    page = user.page
    user.sign_in(server.token)
    for url, advice in EMPTY.items():
        user.go(url)
        user.sees(advice)
    connect(user, lake)

    row = page.get_by_role("row", name="prod")
    for text in ("SQL", str(lake.database), "The server's own", "Connected"):
        expect(row).to_contain_text(text)
    user.press("Scan now: prod")
    server.until(lambda: server.get("tasks?command=scan&status=done")["total"])
    user.follow("Tables")
    expect(page.get_by_role("row", name="db.events")).to_contain_text("210")
    expect(page.get_by_role("img", name="Grade B")).to_be_visible()
    expect(page.get_by_text("scratch.notes")).to_have_count(0)

    user.follow("Policies")
    user.field("Mode").select_option("approve")
    user.press("Review and save")
    expect(page.get_by_role("table", name="Affected tables")).to_contain_text("db.events")
    user.audit()
    user.press("Save policies")
    expect(page.get_by_text("Unsaved changes")).to_have_count(0)

    user.follow("Runs")
    page.get_by_role("link", name="Approvals").click()
    user.press("Approve the plan for db.events")
    assert file_count(table) == 210
    user.press("Approve and run")
    server.until(lambda: server.get("tables/db.events")["grade"] == "A")
    user.follow("Tables")
    user.follow("db.events")
    expect(page.get_by_role("img", name="Grade A")).to_be_visible()
    page.get_by_role("navigation", name="Table").get_by_role("link", name="Runs").click()
    user.follow("Compact")
    page.reload()
    expect(page.get_by_role("row", name="Data files")).to_have_text(re.compile("files2101$"))
    assert file_count(table) == 1
    assert_same_rows(lake.rows("db.events"), rows)

    user.press("Undo")
    user.sees("Nothing has changed")
    assert file_count(table) == 1
    user.audit()
    user.press("Undo the run")
    user.sees("Done")
    server.until(lambda: file_count(table) == 210)


def test_an_admin_manages_connections_and_tokens(serve, lake, visit):
    degraded(lake, "events", 2)
    server = serve(config=BRISK)
    secret = {"s3.access-key-id": "id", "s3.secret-access-key": "hunter2", "other": "hunter2"}
    server.post("lakehouses", {"name": "prod", "properties": {"uri": lake.uri} | secret})
    user = visit(server)
    page = user.page
    user.sign_in(server.token, at="/settings")

    user.follow("Edit")
    user.press("Test the connection")
    user.press("Next")
    expect(user.field("Secret access key")).to_have_value("")
    user.press("Next")
    user.press("Save and scan")
    user.press("Disable prod")
    user.press("Disable")
    expect(user.button("Scan now: prod")).to_be_disabled()
    stored = server.get("lakehouses/prod")
    assert not stored["enabled"] and stored["properties"].keys() >= secret.keys()

    user.follow("Engines")
    user.press("Add an engine")
    user.field("Name").fill("warehouse")
    user.field("URI").fill(f"trino://127.0.0.1:{free_port()}/iceberg")
    user.field("Settings").fill("max_jobs=3")
    user.press("Test the connection")
    user.sees("Unreachable")
    user.press("Add")
    user.sees("Trino")
    user.press("Remove warehouse")
    assert server.get("engines/warehouse/load")["endpoints"][0]["max_jobs"] == 3
    user.press("Remove")
    expect(page.get_by_role("row", name="warehouse")).to_have_count(0)

    user.follow("Tokens and roles")
    user.press("New token")
    user.field("Name").fill("grafana")
    user.press("Make the token")
    client = server.as_role(None)
    token = page.get_by_role("group", name="The token").inner_text()
    client.session.headers["Authorization"] = f"Bearer {token}"
    assert client.get("session")["role"] == "viewer"
    user.press("Done")
    user.press("Revoke grafana")
    user.press("Revoke")
    user.sees("No tokens")
    client.get("session", status=401)

    user.follow("Audit trail")
    expect(page.get_by_role("row", name="Revoke token")).to_contain_text("Done")
    user.press("Sign out")
    expect(user.field("API token")).to_be_visible()
    assert server.get("sessions")["total"] == 0
    page.goto("/auth/link?code=used")
    user.sees("That link has been used")
    user.audit()


def test_an_operator_sees_each_effect_before_it_happens(serve, sinter, lake, visit):
    table = degraded(lake, "events", 6)
    first = table.metadata["current-snapshot-id"]
    small_files(table, 6)
    server = serve(program=sinter, config=BRISK)
    server.until(lambda: server.get("tables")["total"])
    user = visit(server)
    page = user.page
    user.sign_in(server.as_role("operator").token, at="/tables/db.events/snapshots")

    def run(verb):
        user.sees("Nothing has changed")
        files = file_count(table)
        user.press(verb)
        expect(page.get_by_role("dialog").get_by_text("Done", exact=True)).to_be_visible()
        page.keyboard.press("Escape")
        return files, file_count(table)

    user.press("Preview and run")
    user.field("Operation").select_option("compact")
    user.press("Preview")
    assert run("Run") == (12, 1)
    user.press(f"Pin {first}")
    user.field("Name").fill("audit")
    user.press("Preview")
    run("Pin")
    user.sees("pin audit")
    user.press(f"Roll back to {first}")
    assert run("Roll back") == (1, 6)

    user.press("Hold")
    user.field("Reason").fill("a backfill")
    user.press("Place hold")
    server.until(lambda: server.get("holds")["total"])
    user.go("/runs/holds")
    user.press("Release db.events")
    user.press("Release")
    user.sees("No holds")

    user.go("/cost/prices")
    user.field("Storage").fill("0.5")
    user.press("Save prices")
    user.sees("Saved.")
    assert server.get("prices")["prices"]["storage_gb_month"] == 0.5

    user.go("/policies/editor")
    user.field("Policies as YAML").fill("lake: {mode: observe}")
    user.follow("Scopes")
    expect(user.field("Mode")).to_have_value("observe")
    page.get_by_role("switch", name="Remove orphans").uncheck()
    user.press("Review and save")
    user.sees("1 of 1 table")
    assert server.get("policies")["source"] == "none"
    user.press("Save policies")
    expect(page.get_by_text("Unsaved changes")).to_have_count(0)
    user.follow("By table")
    expect(page.get_by_role("row", name="remove_orphans.enabled")).to_contain_text("falselake")


def test_runs_start_from_the_policy_and_proposals_from_a_preview(serve, sinter, lake, visit):
    events, clicks = degraded(lake, "events", 60), degraded(lake, "clicks", 6)
    rules = {"mode": "observe", "expire_snapshots": {"older_than": "90d"}}
    set_policies(sinter, {"lake": rules | {"compact": {"sort_by": ["key"]}}})
    server = serve(program=sinter, config=BRISK)
    server.until(lambda: server.get("tables")["total"] == 2)
    agent = server.as_role("agent", "bot")
    wanted, unwanted = (
        agent.post("tasks/propose", {"command": command, "table": "db.clicks", "reason": MARKUP})
        for command in ("compact", "expire-snapshots")
    )
    user = visit(server)
    page = user.page
    user.sign_in(server.token)

    user.sees(f"bot: {MARKUP}")
    user.press("Reject expire-snapshots of db.clicks")
    user.press("Reject")
    assert ended(server, unwanted)["status"] == "cancelled"
    user.press("Review compact of db.clicks")
    user.sees("Nothing has changed")
    assert file_count(clicks) == 6
    user.press("Approve and run")
    assert ended(server, wanted)["approved_by"] == "admin"
    assert file_count(clicks) == 1

    user.go("/tables/db.events")
    user.press("Run: expire-snapshots")
    expect(user.field("Older than")).to_have_value("90d")
    with page.expect_request(lambda request: request.method == "POST") as preview:
        user.press("Preview")
    assert preview.value.post_data_json["options"] == {}  # Or it would override the policy.
    user.press("Cancel")
    user.press("Fix: compact")
    user.press("Preview")
    user.press("Run")
    # The result stays open, although the finding that it was started from has gone.
    user.sees("No findings")
    expect(page.get_by_role("dialog").get_by_text("Done", exact=True)).to_be_visible()
    assert file_count(events) == 1
    (task,) = server.get("tasks", table="db.events", limit=1)["tasks"]
    assert ended(server, task)["result"]["tables"][0]["from_policy"]["sort_by"] == "key"

    user.go("/layout")
    user.press("Upload a query log")
    log = b"SELECT * FROM db.events WHERE key = 3; SELECT 1 FROM;"
    user.field("Log").set_input_files({"name": "q.sql", "mimeType": "text/plain", "buffer": log})
    user.press("Upload")
    user.sees("1 table had new reads")
    user.press("Close")
    user.sees("No advice yet")


def test_a_table_without_a_policy_gets_the_grace_that_the_form_shows(server, lake, visit):
    degraded(lake, "events", 1)
    server.until(lambda: server.get("tables")["total"])
    user = visit(server)
    user.sign_in(server.token, at="/tables/db.events")
    user.press("Run: remove-orphans")
    expect(user.field("Wait before deleting")).to_have_value("24h")
    with user.page.expect_request(lambda request: request.method == "POST") as preview:
        user.press("Preview")
    assert preview.value.post_data_json["options"]["grace"] == "24h"


def test_approving_data_expiry_names_the_partitions(serve, sinter, lake, visit):
    rows = pa.table({"day": [datetime.date(year, 1, 1) for year in (2002, 2001, 2999)]})
    table = lake.catalog.create_table("db.events", rows.schema)
    with table.update_spec() as spec:
        spec.add_identity("day")
    table.append(rows)
    set_policies(sinter, {"lake": {"mode": "approve", "expire_data": {"older_than": "90d"}}})
    server = serve(program=sinter, config=BRISK)
    server.until(lambda: server.get("approvals")["total"])
    user = visit(server)
    user.sign_in(server.token, at="/runs/approvals")

    user.press("Approve the plan for db.events")
    expect(user.field("Expired partitions")).to_have_text("day=2001-01-01 day=2002-01-01")
    assert len(lake.rows("db.events")) == 3
    user.press("Approve and run")
    (receipt,) = server.until(lambda: server.get("runs?operation=expire-data&status=done")["runs"])
    user.go(f"/runs/receipts/{receipt['run']}")
    user.sees("Dropped 2 partitions with day before")


def test_a_task_on_one_of_two_lakehouses_is_followed_and_stopped(serve, lake, visit, cleanup):
    trino = cleanup(TrinoStandIn())
    trino.may_finish.clear()
    server = serve(config=BRISK)
    server.put("engines/trino", {"definition": {"uri": trino.uri}})
    for name, each in ("prod", lake), ("staging", Lake(lake.directory / "staging")):
        degraded(each, "events", 6)
        server.post("lakehouses", {"name": name, "properties": {"uri": each.uri}})
    server.until(lambda: server.get("tables")["total"] == 2)
    user = visit(server)
    user.sign_in(server.token, at="/tables")

    user.follow("db.events in staging")
    user.press("Run: compact")
    user.field("Engine").select_option("trino")
    user.press("Preview")
    user.press("Run")
    user.follow("Open the log")
    expect(user.page.get_by_role("log")).to_contain_text("EXECUTE optimize")
    user.follow("Runs")
    user.sees("Under way")
    user.audit()
    user.press("Stop")
    user.press("Stop the task")
    (task,) = server.get("tasks", lakehouse="staging", limit=1)["tasks"]
    assert ended(server, task)["status"] == "cancelled"


def copy_scan(store, count):
    """Scanning this many tables would take a minute."""
    with contextlib.closing(sqlite3.connect(store)) as database, database:
        database.row_factory = sqlite3.Row
        scan = dict(database.execute("SELECT * FROM sinter_scans").fetchone())
        database.execute("DELETE FROM sinter_scans")
        database.executemany(
            f"INSERT INTO sinter_scans VALUES ({', '.join(f':{name}' for name in scan)})",
            (
                scan | {"table_name": f"db.t{n:04}", "data_files": n, "grade": "ABCDF"[n % 5]}
                for n in range(count)
            ),
        )


def test_ten_thousand_tables_and_a_server_that_goes_away(serve, driver, lake, visit, tmp_path):
    degraded(lake, "events", 1)
    server = serve(program=driver("sinter", "--state", tmp_path / "state"), config=BRISK)
    server.post("lakehouses", {"name": "prod", "properties": {"uri": lake.uri}})
    server.until(lambda: server.get("tables")["total"])
    server.patch("lakehouses/prod", {"enabled": False})
    copy_scan(tmp_path / "state/state.db", 10_000)
    user = visit(server)
    page = user.page
    user.sign_in(server.token, at="/tables")
    first = page.locator("tbody a").first

    user.sees("1–50 of 10,000")
    user.press("Data files")
    expect(first).to_have_text("db.t9999")
    user.press("Next")
    expect(first).to_have_text("db.t9949")
    expect(first).to_be_in_viewport()
    page.get_by_role("combobox", name="Grade").select_option("A")
    user.field("Search tables").fill("T12")
    user.sees("20 tables")
    page.reload()
    expect(first).to_have_text("db.t1295")

    user.go("/tables/db.missing")
    user.sees("look for it in its list")
    server.stop()
    user.go("/cost")
    user.sees("Check that sinter serve is running")
    page.goto("about:blank")
    user.problems[:] = [each for each in user.problems if "Failed to load resource" not in each]


def test_names_from_the_lake_stay_text(serve, sinter, lake, visit):
    name = f"{MARKUP}?#%2F/" + "long" * 30
    table = LeanTable(lake, name, partition_fields=[BY_REGION])
    table.append(make_rows(range(4), [MARKUP, "</td><script>alert(2)</script>"]))
    tag = {"type": "tag", "snapshot-id": table.metadata["current-snapshot-id"]}
    table.update({"refs": table.metadata["refs"] | {MARKUP: tag}})
    server = serve(program=sinter, config=BRISK)
    (listed,) = server.until(lambda: server.get("tables")["tables"])
    server.post("holds", {"tables": listed["table"], "reason": MARKUP})
    user = visit(server)
    user.sign_in(server.token, at="/tables")
    user.follow(listed["table"])
    expect(user.page.get_by_role("heading", level=1)).to_contain_text(name)
    user.page.reload()

    base = f"/tables/{quote(listed['table'], safe='')}"
    shown = {f"{base}/snapshots": f"tag {MARKUP}", f"{base}/files": "region="}
    for url in [*(base + tab for tab in TABLE_TABS), "/tables", "/cost", "/runs/holds"]:
        user.go(url)
        user.sees(shown.get(url, MARKUP))
        user.check_fit()
        expect(user.page.locator("main img, main script")).to_have_count(0)


def press_everything(viewer, url):
    """Presses one of each kind of button, and those of any dialog that it opens."""
    viewer.go(url)
    page = viewer.page
    expect(
        page.locator("main :is(input, textarea):enabled:not([type=search], [type=checkbox])")
    ).to_have_count(0)
    expect(page.locator("main [role=switch]:enabled")).to_have_count(0)
    buttons = page.locator("main button.button:enabled")
    for text in set(buttons.all_inner_texts()):
        buttons.filter(has_text=text).first.click()
        expect(page.locator("dialog button.button:enabled")).to_have_count(0)
        page.keyboard.press("Escape")


def test_every_screen_of_the_demo_is_accessible_and_closed_to_a_viewer(serve, visit, tmp_path):
    server = serve("--serve", "--dir", tmp_path / "demo", command="demo")
    urls = demo_screens(server)
    admin = visit(server)
    admin.follow_login_link()
    expect(admin.page.locator(".chart canvas")).to_have_count(3)
    assert len(server.get("overview")["run_days"]) >= 6
    assert server.get("tables/shop.clicks/layout")["advice"]["verdict"] == "change"
    for url in urls:
        admin.go(url)
        admin.audit()

    policies = server.get("policies")["policies"]
    policies["tables"]["shop.clicks"] = {"mode": "observe"}  # Or the new layout starts a sort.
    server.put("policies", {"policies": policies})
    admin.go("/layout")
    advice = server.get("tables/shop.clicks/layout")["advice"]
    assert any(candidate.get("worse") for candidate in advice["candidates"])
    admin.press("Apply sort(user_id) by day(ts)")
    admin.sees("Nothing has changed")
    assert server.get("tables/shop.clicks/layout")["changes"] == []
    admin.press("Apply")
    admin.sees("The layout has been changed")
    (change,) = server.get("tables/shop.clicks/layout")["changes"]
    assert change["to"]["sort_by"] == ["user_id"]
    admin.page.keyboard.press("Escape")

    admin.page.keyboard.type("gh/")
    expect(admin.field("Search tables")).to_be_focused()
    admin.page.keyboard.type("cart")
    expect(admin.page.locator("tbody tr")).to_have_text([re.compile("shop.carts")])
    assert admin.page.url.endswith("/tables?search=cart")
    admin.page.goto("about:blank")

    viewer = visit(server)
    viewer.sign_in(server.as_role("viewer", "vera").token)
    writes = []
    viewer.page.on("request", lambda sent: sent.method != "GET" and writes.append(sent.url))
    for url in urls:
        press_everything(viewer, url)
    assert writes == []
    viewer.go("/runs/approvals")
    expect(viewer.button("Approve the plan for shop.searches")).to_be_disabled()

    # The buttons are a courtesy: the server refuses the same login too.
    plan = server.get("approvals")["approvals"][0]["id"]
    headers = {"X-CSRF-Token": viewer.page.request.get("/api/v1/session").json()["csrf_token"]}
    reply = viewer.page.request.post(f"/api/v1/approvals/{plan}/approve", headers=headers)
    assert reply.status == 403 and "operator" in reply.text()
    assert server.get("approvals")["total"] == 2
