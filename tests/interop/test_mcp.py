"""MCP: the official client on both transports and revisions, proposals, and bad messages."""

import contextlib
import json
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import anyio
import psycopg2
import pyarrow as pa
import pytest

from support.loop import AUTO, BRISK, degraded, ended, events, file_count, run_task, set_policies
from support.program import binary

CURRENT, OLDER = "2026-07-28", "2025-11-25"
META = {
    "io.modelcontextprotocol/protocolVersion": CURRENT,
    "io.modelcontextprotocol/clientCapabilities": {},
}
COMPACT = {"command": "compact", "table": "db.t", "reason": "25 small files"}


def message(method, meta=META, **params):
    return {"jsonrpc": "2.0", "id": 7, "method": method, "params": params | {"_meta": meta}}


def post(client, body, **headers):
    mirrored = {
        "MCP-Protocol-Version": CURRENT,
        "Mcp-Method": body["method"],
        "Mcp-Name": body.get("params", {}).get("name"),
    }
    changed = {name.replace("_", "-"): value for name, value in headers.items()}
    return client.request("POST", "/mcp", json=body, headers=mirrored | changed)


def outcome(reply):
    """A tool's answer, or the text of its failure."""
    text = reply["result"]["content"][0]["text"]
    return text if reply["result"]["isError"] else json.loads(text)


def call(client, tool, **arguments):
    return outcome(post(client, message("tools/call", name=tool, arguments=arguments)).json())


def converse(program, lines, *flags):
    text = "\n".join(each if isinstance(each, str) else json.dumps(each) for each in lines)
    return [json.loads(line) for line in program("mcp", *flags, stdin=text).stdout.splitlines()]


def call_by_stdio(program, *calls, flags=()):
    lines = [message("tools/call", name=name, arguments=arguments) for name, arguments in calls]
    return [outcome(reply) for reply in converse(program, lines, *flags)]


def store_of(sinter):
    return contextlib.closing(sqlite3.connect(sinter.home / "state/sinter/state.db"))


@pytest.fixture
def table(lake):
    return degraded(lake, "t")


@pytest.fixture
def watching(table, serve, sinter):
    server = serve(program=sinter, config=BRISK)
    server.until(lambda: server.get("plans")["total"])
    return server


def test_the_official_client_on_both_transports_and_revisions(watching, sinter, state_flags):
    from mcp import Client, StdioServerParameters
    from mcp.client.oauth import BearerAuth

    queries = "SELECT * FROM db.t WHERE region = 'a';"
    sinter("workload", "import", "-", stdin=queries)
    stats = run_task(watching, "compute-stats", "db.t")
    assert run_task(watching, "layout-advise", "db.t")["status"] == "done"
    grade = watching.get("tables/db.t")["grade"]
    of_table = {"table": "db.t"}
    checks = {
        "overview": ({}, lambda it: it["tables"] == it["grades"][grade] == 1),
        "list_tables": ({"grade": [grade]}, lambda it: it["tables"][0]["data_files"] == 25),
        "table_health": (of_table, lambda it: (it["grade"], it["data_files"]) == (grade, 25)),
        "why": (of_table, lambda it: "no policy" in it["reason"] and it["steps"]),
        "list_plans": ({}, lambda it: "compact" in it["plans"][0]["due"]),
        "list_approvals": ({}, lambda it: it["approvals"] == []),
        "cost": ({}, lambda it: it["tables"][0]["table"] == "db.t" and it["cost"]),
        "column_statistics": (of_table, lambda it: it["computed_at"] and it["columns"]),
        "column_usage": (of_table, lambda it: it["filters"][0]["filter"] == "region = 'a'"),
        "layout_advice": (of_table, lambda it: it["advice"]),
        "list_runs": ({"operation": "compute-stats"}, lambda it: it["total"] == 1),
        "get_run": ({"id": stats["runs"][0]}, lambda it: it["status"] == "done"),
        "list_tasks": ({"limit": 1}, lambda it: (len(it["tasks"]), it["total"]) == (1, 2)),
        "get_task": ({"id": stats["id"]}, lambda it: it["result"]["tables"]),
    }

    async def use(client, revision):
        async with client:
            assert (client.protocol_version, client.server_info.name) == (revision, "sinter")
            tools = (await client.list_tools()).tools
            assert [tool.name for tool in tools] == list(checks)
            assert all(tool.annotations.read_only_hint for tool in tools)
            for name, (arguments, holds) in checks.items():
                result = await client.call_tool(name, arguments)
                text = result.content[0].text
                assert not result.is_error and holds(json.loads(text)), (name, text)
                assert len(text) < 8000 and ":null" not in text, name
            for name, arguments, cause in (
                ("why", {"table": "db.missing"}, "db.missing"),
                ("why", {"tabel": "db.t"}, "table: it is required"),
                ("propose", COMPACT, "needs the agent role"),
            ):
                result = await client.call_tool(name, arguments)
                assert result.is_error and cause in result.content[0].text

    own_home = {"HOME": str(sinter.home), "XDG_STATE_HOME": str(sinter.home / "state")}
    process = StdioServerParameters(
        command=str(binary("sinter")), args=["mcp", *state_flags], env=os.environ | own_home
    )
    auth = BearerAuth(watching.as_role("viewer").token)
    for mode, revision in ("auto", CURRENT), ("legacy", OLDER):
        anyio.run(use, Client(process, mode=mode), revision)
        anyio.run(use, Client(f"{watching.url}/mcp", mode=mode, auth=auth), revision)


def test_an_agent_proposes_and_only_another_approves(watching, table, sinter):
    agent, person = watching.as_role("agent", "helper"), watching.as_role("operator", "pat")
    preview = ended(watching, call(agent, "propose", **COMPACT, dry_run=True))
    assert (preview["outcome"], preview["author"]) == ("planned", "helper")
    assert "unknown flag" in call(agent, "propose", **COMPACT, options={"list": True})
    assert "no such option" in call(
        agent, "propose", **COMPACT | {"command": "maintain"}, options={"approve": "x"}
    )
    orphans = COMPACT | {"command": "remove-orphans", "options": {"owned_folder": "/"}}
    assert "only an admin" in call(watching, "propose", **orphans)
    numbered = COMPACT | {"command": "layout-apply", "options": {"candidate": 1}}
    assert "new advice would change" in call(agent, "propose", **numbered)

    proposed, rejected = call(agent, "propose", **COMPACT), call(person, "propose", **COMPACT)
    (piped,) = call_by_stdio(sinter, ("propose", COMPACT), flags=["--propose"])
    assert {each["status"] for each in (proposed, rejected, piped)} == {"proposed"}
    assert [each["level"] for each in events(watching, "task.proposed")] == ["warning"] * 3
    agent.post(f"tasks/{proposed['id']}/approve", status=403)
    agent.post("tasks", {"command": "compact", "table": "db.t"}, status=403)
    person.post(f"tasks/{rejected['id']}/approve", status=403)
    assert person.post(f"tasks/{rejected['id']}/cancel")["status"] == "cancelled"
    watching.post(f"tasks/{rejected['id']}/approve", status=409)
    run_task(watching, "verify", "db.t")  # Queued after them, so it would have run after them.
    assert (watching.get("tasks?status=proposed")["total"], file_count(table)) == (2, 25)

    done = ended(watching, person.post(f"tasks/{proposed['id']}/approve"))
    assert (done["approved_by"], done["reason"], file_count(table)) == ("pat", COMPACT["reason"], 1)
    (snapshot_id,) = call(agent, "get_run", id=done["runs"][0])["snapshot_ids"]
    assert float(snapshot_id) < 2**53 or isinstance(snapshot_id, str)
    assert int(snapshot_id) == done["receipts"][0]["snapshot_ids"][0]
    trail = watching.get("audit", action="propose_task")["entries"]
    assert {(each["actor"], each["via"]) for each in trail} >= {("helper", "mcp")}


def test_an_agent_has_two_previews_at_a_time(watching, sinter):
    watching.stop()  # So that they stay queued.
    preview = ("propose", COMPACT | {"dry_run": True})
    first, second, third, proposal = call_by_stdio(
        sinter, preview, preview, preview, ("propose", COMPACT), flags=["--propose"]
    )
    assert [each["status"] for each in (first, second, proposal)] == ["queued"] * 2 + ["proposed"]
    assert "wait for one to end" in third


def test_an_agent_gains_no_previews_by_asking_several_processes(
    table, lake, serve, sinter, postgresql_state
):
    shared = sinter.with_flags(*lake.flags, "--state", postgresql_state)
    server = serve(program=shared, config=BRISK)
    server.until(lambda: server.get("plans")["total"])
    server.stop()
    # A slow insert lets every process count the tasks before any has added one.
    with contextlib.closing(psycopg2.connect(postgresql_state)) as store, store:
        store.cursor().execute(
            "CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql"
            " AS 'BEGIN PERFORM pg_sleep(1); RETURN NEW; END';"
            "CREATE TRIGGER slow BEFORE INSERT ON sinter_tasks"
            " FOR EACH ROW EXECUTE FUNCTION linger()"
        )

    def ask(_):
        preview = ("propose", COMPACT | {"dry_run": True})
        return call_by_stdio(shared, preview, flags=["--propose"])[0]

    with ThreadPoolExecutor(4) as pool:
        refusals = [each for each in pool.map(ask, range(4)) if isinstance(each, str)]
    assert len(refusals) == 2 and all("wait for one to end" in each for each in refusals)


@pytest.mark.parametrize(("status", "most"), [("queued", 1000), ("proposed", 100)])
def test_only_so_many_tasks_may_wait(watching, sinter, status, most):
    watching.stop()
    ask = ("propose", COMPACT | {"dry_run": status == "queued"})
    (first,) = call_by_stdio(sinter, ask, flags=["--propose"])
    with store_of(sinter) as store, store:
        store.execute("UPDATE sinter_tasks SET author = 'another'")
        row = store.execute("SELECT * FROM sinter_tasks WHERE id = ?", [first["id"]]).fetchone()
        copies = [(f"copy-{number}", *row[1:]) for number in range(most - 2)]
        store.executemany(f"INSERT INTO sinter_tasks VALUES ({','.join('?' * len(row))})", copies)
    last, refused = call_by_stdio(sinter, ask, ask, flags=["--propose"])
    assert last["status"] == status and f"{most} tasks are {status} already" in refused


def test_a_proposal_holds_nothing_up_and_lapses(table, lake, serve, sinter):
    sinter = sinter.with_flags(*lake.flags)  # On SQLite, to be aged below.
    server = serve(program=sinter, config=BRISK)
    server.until(lambda: server.get("plans")["total"])
    proposed = call(server.as_role("agent"), "propose", **COMPACT)
    set_policies(sinter, AUTO)
    server.until(lambda: file_count(table) == 1)
    with store_of(sinter) as store, store:
        store.execute("UPDATE sinter_tasks SET created_ms = created_ms - 8 * 86400000")
    server.post(f"tasks/{proposed['id']}/approve", status=409)
    assert "nobody approved" in server.get(f"tasks/{proposed['id']}")["error"]


def test_stdio_needs_no_server_and_leaves_no_lakehouse(table, lake, sinter, serve):
    wide = [(f"a_rather_long_name_for_column_{n}", "string") for n in range(500)]
    lake.catalog.create_table("db.wide", pa.schema(wide))
    listed, plans, columns, refusal = call_by_stdio(
        sinter,
        ("list_tables", {}),
        ("list_plans", {}),
        ("column_statistics", {"table": "db.wide"}),
        ("propose", COMPACT),
        flags=["--propose", "--json"],
    )
    assert [each["table"] for each in listed["tables"]] == ["db.t", "db.wide"]
    assert plans["plans"][0]["status"] == "observed" and "sinter serve" in refusal
    assert len(columns["columns"]) + columns["columns_omitted"] == 500
    assert len(json.dumps(columns, separators=(",", ":"))) <= 24 << 10
    assert (serve().get("lakehouses")["total"], file_count(table)) == (0, 25)


def test_stdio_answers_bad_lines_and_carries_on(driver):
    deep = message("tools/list", nested=json.loads("[" * 70 + "]" * 70))
    future = META | {"io.modelcontextprotocol/protocolVersion": "2099-01-01"}
    bare = {"jsonrpc": "2.0", "id": "x", "method": "tools/list"}
    cases = [
        ("{not json", -32700),
        ("[" * 100_000, -32700),
        (message("tools/list", padding="x" * (2 << 20)), -32600),
        (deep, -32600),
        ([bare], -32600),
        (bare | {"id": None}, -32600),
        (bare, -32602),
        (message("tools/list", future), -32022),
        (message("resources/list"), -32601),
        (message("tools/call", name="approve_task"), -32602),
        (message("tools/call", name="overview"), None),
        (bare | {"method": "initialize", "params": {"protocolVersion": "2024-11-05"}}, None),
        (bare, None),
    ]
    silent = ["", {"jsonrpc": "2.0", "method": "notifications/initialized"}]
    replies = converse(driver("sinter"), silent + [line for line, _ in cases])
    assert [each.get("error", {}).get("code") for each in replies] == [code for _, code in cases]
    assert "1 MiB" in replies[2]["error"]["message"].replace(".0", "")
    assert CURRENT in replies[7]["error"]["data"]["supported"]
    assert "catalog" in outcome(replies[-3])
    assert (replies[-2]["result"]["protocolVersion"], replies[-1]["id"]) == ("2024-11-05", "x")


def test_http_checks_credentials_origin_and_headers(serve):
    server = serve()
    overview = message("tools/call", name="overview")
    assert post(server.as_role(None), overview).status_code == 401
    assert post(server.as_role("ingest"), overview).status_code == 403
    assert post(server, overview, Origin="https://elsewhere.example").status_code == 403
    assert post(server, overview, Origin=server.url).status_code == 200
    assert post(server, overview, Mcp_Name="=?base64?b3ZlcnZpZXc=?=").status_code == 200
    for wrong in {"Mcp_Name": "why"}, {"Mcp_Method": None}, {"MCP_Protocol_Version": OLDER}:
        reply = post(server, overview, **wrong)
        assert (reply.status_code, reply.json()["error"]["code"]) == (400, -32020)
    assert post(server, message("tools/list", {})).status_code == 400
    assert post(server, message("prompts/list")).status_code == 404
    assert post(server, message("tools/list", padding="x" * (1 << 20))).status_code == 413
    notified = post(server, {"jsonrpc": "2.0", "method": "notifications/initialized"})
    assert (notified.status_code, notified.content) == (202, b"")
    assert server.request("GET", "/mcp").status_code == 405


def test_the_one_revision_with_batches_gets_them(serve, driver):
    def request(number, method, **params):
        return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}

    def gist(replies):
        return [(each["id"], each.get("error", {}).get("code")) for each in replies]

    hello = request(0, "initialize", protocolVersion="2025-03-26")
    notice = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    batch = [request(1, "ping"), notice, request(2, "tools/list"), request(3, "absent"), hello]
    expected = [(1, None), (2, None), (3, -32601), (0, -32600)]
    _, answered, *refused = converse(driver("sinter"), [hello, [notice], batch, [], batch * 5])
    assert gist(answered) == expected
    assert [each["error"]["code"] for each in refused] == [-32600] * 2

    server = serve()
    assert gist(server.post("/mcp", batch)) == expected
    server.post("/mcp", [notice], status=202)
    newer = {"MCP-Protocol-Version": OLDER}
    assert server.request("POST", "/mcp", json=batch, headers=newer).status_code == 400
