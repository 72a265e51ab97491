"""Queries that reach the server: posted by engines, uploaded, and polled."""

import concurrent.futures
import gzip
import json
import os
import time
import uuid

import botocore.session
import botocore.validate
import pyarrow as pa
import pytest

from support.loop import events
from support.mock_server import MockServer, Reply
from support.query_logs import trino_posting_to
from support.server import Client

REPORT = {
    "report-type": "scan-report",
    "table-name": "lake.db.events",
    "snapshot-id": 1,
    "filter": {"type": "eq", "term": "id", "value": "(1-digit-int)"},
    "schema-id": 0,
    "projected-field-ids": [2],
    "projected-field-names": ["kind"],
    "metrics": {},
}


@pytest.fixture(autouse=True)
def table(lake):
    lake.create("db.events", [pa.table({"id": [1, 2], "kind": ["a", "b"]})])


def point(number):
    return f"SELECT kind FROM db.events WHERE id = {number};\n"


def source(server, name):
    return next((each for each in server.get("intake")["sources"] if each["name"] == name), {})


def reads(server):
    tables = server.get("workload")["lakehouses"][0]["tables"]
    return sum(each["reads"] for each in tables)


def polled(server, name):
    """The status after a whole poll that began after this call."""
    for _ in range(2):
        last = source(server, name).get("polled_at")
        server.until(lambda last=last: source(server, name).get("polled_at") != last)
    return source(server, name)


def put(path, content, age_seconds=7200):
    """Whole, and old enough to be read at once."""
    hidden = path.with_name(f".{path.name}")
    hidden.write_bytes(content if isinstance(content, bytes) else content.encode())
    os.utime(hidden, (time.time() - age_seconds,) * 2)
    hidden.rename(path)


def test_trino_posts_its_events(server, sinter, trino):
    with trino_posting_to(trino, server, server.as_role("ingest").token):
        trino.rows(point(2).rstrip(";\n"))
        server.until(lambda: reads(server))
    (shown,) = sinter.json("workload", "show", "db.events")["tables"]
    assert [each["filter"] for each in shown["filters"]] == ["id = 2"]
    assert shown["days"][0]["bytes"] > 0
    assert source(server, "trino")["failures"] == 0


def test_scan_reports_count_once_and_bad_posts_are_refused(server, lake):
    ingest = server.as_role("ingest")
    path = "intake/iceberg/v1/{}namespaces/db/tables/events/metrics"
    for prefix in "", "a-warehouse/":
        ingest.post(path.format(prefix), REPORT, status=204)
    commit = {"report-type": "commit-report", "table-name": "lake.db.events", "metrics": {}}
    ingest.post(path.format(""), commit, status=204)
    server.until(lambda: reads(server) == 1)
    status = source(server, "scan-reports")
    assert (status["inputs"], status["queries"], status["lakehouse"]) == (3, 1, lake.name)

    server.as_role("operator").post(path.format(""), REPORT, status=403)
    ingest.get("intake", status=403)
    ingest.post(path.format(""), REPORT, lakehouse="other", status=404)
    for body in b"", b"\x00\xff", b'{"metadata": {"queryId": ', b'{"a": 1}':
        assert ingest.request("POST", "intake/trino", data=body).status_code == 400
    assert "JSON" in source(server, "trino")["error"] and reads(server) == 1
    server.patch(f"lakehouses/{lake.name}", {"enabled": False})
    ingest.post(path.format(""), REPORT, status=409)


def test_a_post_is_refused_while_the_catalog_is_away(server, lake):
    ingest = server.as_role("ingest")
    away = lake.database.rename(lake.database.with_suffix(".away"))
    refusal = ingest.post("intake/trino", REPORT, status=503)
    assert "catalog.db" not in str(refusal) and "catalog.db" in source(server, "trino")["error"]
    away.rename(lake.database)
    server.until(lambda: ingest.request("POST", "intake/trino", json=REPORT).ok)
    assert source(server, "trino")["error"] is None


@pytest.mark.threads
def test_posts_at_once_keep_to_the_scope_and_go_with_their_lakehouse(server, lake):
    lake.create("db.other", [pa.table({"id": [1], "kind": ["a"]})])
    server.patch(f"lakehouses/{lake.name}", {"scope": ["db.e*"]})
    token = server.as_role("ingest").token

    def post(number):
        name = "lake.db.other" if number % 2 else "lake.db.events"
        report = REPORT | {"table-name": name, "snapshot-id": number + 1}
        Client(server.url, token).post("intake/trino", report, status=204)

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(post, range(24)))
    server.until(lambda: reads(server) == 12)
    labels = f'{{lakehouse="{lake.name}",source="trino"}}'
    metrics = server.request("GET", "/metrics").text
    assert f"sinter_intake_up{labels} 1\n" in metrics
    assert f"sinter_intake_queries_total{labels} 24\n" in metrics
    server.delete(f"lakehouses/{lake.name}")
    assert server.get("intake")["sources"] == []


def test_a_log_is_uploaded_and_forgotten(server, sinter):
    def upload(text, **query):
        return server.request("POST", "workload", data=text, params=query)

    server.until(lambda: server.get("tables")["total"])
    assert upload(point(1), dry_run="").status_code == 400
    assert upload(point(1), dry_run="true").json()["understood"] == 1 and not reads(server)
    assert upload(point(1), no_literals="true").json()["tables"][0]["reads"] == 1
    assert server.get("tables/db.events/workload")["filters"][0]["filter"] == "id = ?"
    assert upload(b"\x00").status_code == upload(point(2), time_zone="Mars").status_code == 400
    assert server.delete("workload") == {"forgotten": 1}
    assert sinter.json("workload", "show")["queries"] == 0


def test_a_folder_is_followed_across_a_crash(serve, sinter, tmp_path):
    logs = tmp_path / "logs"
    config = {"intake": {"logs": {"type": "files", "location": str(logs), "every": "100ms"}}}
    server = serve(program=sinter, config=config)
    assert "cannot list" in polled(server, "logs")["error"]
    assert len(events(server, "intake.failed")) == 1

    (logs / "day=1").mkdir(parents=True)
    put(logs / "a.bin", b"\x00\x01 not a log")
    put(logs / "day=1/b.sql.gz", gzip.compress(point(1).encode()))
    put(logs / "growing.sql", point(2))
    put(logs / ".hidden.sql", point(9))
    status = polled(server, "logs")
    assert [status[key] for key in ("inputs", "queries", "failures", "error")] == [2, 2, 1, None]
    (bad,) = status["bad_files"]
    assert bad["file"] == "a.bin" and "not UTF-8" in bad["error"]
    assert len(events(server, "intake.bad-file")) == 1

    second = serve(program=sinter, config=config)
    server.kill()
    put(logs / "growing.sql", point(2) + point(3))
    put(logs / "a.bin", point(4))
    status = polled(second, "logs")
    assert [status[key] for key in ("inputs", "queries", "bad_files")] == [4, 4, []]
    assert reads(second) == 4


def test_an_unfinished_log_warns_only_once_it_is_abandoned(serve, sinter, tmp_path):
    logs = tmp_path / "logs"
    logs.mkdir()
    whole = gzip.compress(point(1).encode())
    for name in "live.gz", "abandoned.gz":
        put(logs / name, whole[:-8], age_seconds=60)
    config = {"intake": {"logs": {"type": "files", "location": str(logs), "every": "100ms"}}}
    server = serve(program=sinter, config=config)
    assert len(polled(server, "logs")["bad_files"]) == 2 and not events(server, "intake.bad-file")
    put(logs / "live.gz", whole, age_seconds=60)
    put(logs / "abandoned.gz", whole[:-8])
    assert polled(server, "logs")["queries"] == 1
    (warning,) = events(server, "intake.bad-file")
    assert "abandoned.gz" in warning["message"]


def test_a_bucket_prefix_is_followed(serve, sinter, moto_server):
    prefix = moto_server.new_prefix()
    moto_server.put(f"{prefix}2024/queries.sql", point(1).encode())
    moto_server.put(f"{prefix[:-1]}-other/queries.sql", point(2).encode())
    properties = moto_server.properties | {"s3.secret-access-key": "${env:LOG_SECRET}"}
    logs = {"type": "files", "location": prefix[:-1], "every": "100ms", "properties": properties}
    server = serve(program=sinter, config={"intake": {"logs": logs}}, env={"LOG_SECRET": "secret"})
    server.until(lambda: reads(server))
    assert (polled(server, "logs")["inputs"], reads(server)) == (1, 1)


class Athena:
    """Stands in for its history, and checks both directions against botocore's shapes.

    The framing is JSON 1.1, as in Athena's API reference. botocore now sends the same as REST.
    """

    def __init__(self):
        self.model = botocore.session.get_session().get_service_model("athena")
        self.executions, self.withheld, self.denied = [], set(), False

    def add(self, number, age_seconds=0, state="SUCCEEDED"):
        execution = {
            "QueryExecutionId": str(uuid.uuid4()),
            "Query": f"SELECT kind FROM events WHERE id = {number}",
            "QueryExecutionContext": {"Database": "db"},
            "Status": {"State": state, "SubmissionDateTime": time.time() - age_seconds},
            "Statistics": {"DataScannedInBytes": 10, "TotalExecutionTimeInMillis": 5},
        }
        self.executions.insert(0, execution)
        return execution

    def __call__(self, request):
        assert "/eu-west-1/athena/aws4_request" in request.headers["authorization"]
        if self.denied:
            return Reply(400, {"__type": "AccessDeniedException", "Message": "not allowed"})
        prefix, _, action = request.headers["x-amz-target"].partition(".")
        assert prefix == "AmazonAthena" and request.matches("^POST /$")
        assert request.headers["content-type"] == "application/x-amz-json-1.1"
        operation, asked = self.model.operation_model(action), request.json()
        botocore.validate.validate_parameters(asked, operation.input_shape)
        known = {each["QueryExecutionId"]: each for each in list(self.executions)}
        if action == "ListQueryExecutions":
            assert asked["WorkGroup"] == "bi" and asked["MaxResults"] <= 50
            start = list(known).index(asked["NextToken"]) if "NextToken" in asked else 0
            rest = list(known)[start:]
            answer = {"QueryExecutionIds": rest[:50]} | (
                {"NextToken": rest[50]} if rest[50:] else {}
            )
        else:
            ids, withheld = set(asked["QueryExecutionIds"]), set(self.withheld)
            answer = {
                "QueryExecutions": [known[each] for each in ids - withheld],
                "UnprocessedQueryExecutionIds": [{"QueryExecutionId": n} for n in ids & withheld],
            }
        if answer.get("QueryExecutionIds") != []:
            botocore.validate.validate_parameters(answer, operation.output_shape)
        return Reply(body=json.dumps(answer))


def test_athena_is_polled_by_one_replica_back_to_its_cursor(serve, sinter, cleanup):
    athena = Athena()
    for number in range(60):
        athena.add(number, 9 * 86400)
    withheld = athena.add(100, 9000)
    slow = athena.add(101, 7200, "RUNNING")
    for number in range(120):
        athena.add(number, 3600)
    athena.withheld.add(withheld["QueryExecutionId"])
    stand_in = cleanup(MockServer(athena))
    history = {"type": "athena", "workgroup": "bi", "region": "eu-west-1", "every": "100ms"}
    config = {"intake": {"history": history | {"endpoint": stand_in.url}}}
    server = serve(program=sinter, config=config)
    assert (polled(server, "history")["queries"], reads(server)) == (120, 120)
    idle = serve(program=sinter, config=config, env={"AWS_ACCESS_KEY_ID": "secondreplica"})

    athena.withheld.clear()
    assert polled(server, "history")["queries"] == 121
    slow["Status"]["State"] = "SUCCEEDED"
    athena.add(102)
    assert (polled(server, "history")["queries"], reads(server)) == (123, 123)
    athena.denied = True
    assert "not allowed" in polled(server, "history")["error"]
    athena.denied = False
    assert not any("secondreplica" in each.headers["authorization"] for each in stand_in.requests)

    earlier = len(stand_in.requests)
    server.kill()
    athena.add(103)
    status = polled(idle, "history")
    assert (status["queries"], status["error"], reads(idle)) == (124, None, 124)
    assert not any(b"NextToken" in each.body for each in stand_in.requests[earlier:])


def test_wrong_sources_are_named_with_their_place(sinter):
    path = sinter.home / "sinter.yaml"
    for entry, cause in (
        ("logs: {location: /logs}", "needs a `type`"),
        ("logs:", "needs a `type`"),
        ("logs: {type: file}", "did you mean 'files'"),
        ("logs: {type: files, location: logs}", "absolute path"),
        ("logs: {type: files, location: /logs, workgroup: bi}", "workgroup"),
        ("logs: {type: athena, every: soon}", "every"),
        ("logs: {type: athena, region: 'a/b'}", "expected a region"),
        ("trino: {type: files, location: /logs}", "needs no entry"),
    ):
        path.write_text(f"intake:\n  {entry}\n")
        errors = sinter("runs", "--config", path, status=2).stderr
        assert "sinter.yaml:2:" in errors and cause in errors
