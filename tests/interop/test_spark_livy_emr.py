"""Spark through Livy and EMR. See support/spark_routes.py for what is real."""

import contextlib
import signal

import pyarrow as pa
import pytest

from support.compaction import TABLE, paths, rewrite
from support.fault_proxy import answer, lose_reply
from support.mock_server import Reply
from support.program import finish
from support.rows import assert_same_rows
from support.spark_routes import EmrServerless, EmrSteps, Livy, configured
from support.waiting import eventually

ROUTES = {"livy": Livy, "emr": EmrSteps, "emr-serverless": EmrServerless}


@pytest.fixture(params=ROUTES)
def route(request, lake, spark, moto_server):
    lake.create(TABLE, [pa.table({"id": [n]}) for n in range(5)])
    with contextlib.ExitStack() as stack:
        yield ROUTES[request.param](spark, stack, moto_server)


@pytest.fixture
def remote(sinter, lake, route):
    return lambda **settings: configured(sinter, lake, **route.settings | settings)


def assert_compacted_once(lake, route):
    assert len(route.submitted) == 1 and len(paths(lake)) == 1
    assert_same_rows(lake.rows(TABLE), [(n,) for n in range(5)])
    assert not getattr(route, "sessions", None)


def test_load_defers_and_then_admits(lake, route, remote):
    program = remote(max_running=0, timeout="20h")
    route.add_foreign_job()
    rewrite(program, outcome="deferred")
    assert route.submitted == []
    route.end_foreign_jobs()
    receipt = rewrite(program)
    assert (receipt["before"]["data_files"], receipt["after"]["data_files"]) == (5, 1)
    assert not isinstance(route, EmrServerless) or route.timeout_minutes == 1201
    assert_compacted_once(lake, route)


def test_a_lost_reply_is_not_sent_again(lake, route, remote):
    def lose_submission(request, forward):
        is_submission = b"rewrite_data_files" in request.body
        return lose_reply()(request, forward) if is_submission else forward(request)

    route.front.inject("POST", lose_submission, times=1000)
    rewrite(remote())
    assert_compacted_once(lake, route)


@pytest.mark.parametrize("route", ["emr", "emr-serverless"], indirect=True)
def test_a_submission_that_arrives_after_the_first_look_is_found(lake, route, remote):
    delayed = []

    def deliver_late(request, forward):
        if b"rewrite_data_files" in request.body:
            delayed.append(request)
            return Reply(504)
        reply = forward(request)
        if delayed:
            forward(delayed.pop())
        return reply

    route.front.inject("", deliver_late, times=1000)
    rewrite(remote())
    assert_compacted_once(lake, route)


@pytest.mark.parametrize("route", ["livy", "emr-serverless"], indirect=True)
def test_a_gateways_404_does_not_lose_the_job(lake, route, remote):
    fault = route.front.inject("GET .*/(statements|jobruns)/", answer(404, "404 page not found"))
    rewrite(remote())
    assert fault.hits == 1
    assert_compacted_once(lake, route)


@pytest.mark.parametrize("route", ["livy"], indirect=True)
def test_a_refused_livy_session_defers_and_an_unconfirmed_one_is_found(lake, route, remote):
    refusal = {"msg": "Rejected, too many sessions are being created!"}
    route.front.inject("POST /sessions$", answer(400, refusal))
    rewrite(remote(), outcome="deferred")
    route.front.inject("POST /sessions$", lose_reply())
    rewrite(remote())
    assert_compacted_once(lake, route)


@pytest.mark.parametrize("route", ["emr-serverless"], indirect=True)
def test_a_run_that_aws_does_not_know_is_lost(route, remote):
    error = {"X-Amzn-ErrorType": "ResourceNotFoundException"}
    route.front.inject("GET .*/jobruns/", answer(404, {"message": "no such run"}, error))
    assert "no longer knows the job" in rewrite(remote(), outcome="failed")["error"]


@pytest.mark.parametrize("route", ["emr"], indirect=True)
def test_a_step_that_emr_has_forgotten_is_lost(route, remote):
    def forget(request, forward):
        if b'"StepId":' not in request.body:
            return forward(request)
        return Reply(400, {"__type": "InvalidRequestException", "Message": "no such step"})

    route.front.inject("POST", forget, times=1000)
    assert "no longer knows the job" in rewrite(remote(), outcome="failed")["error"]


def test_a_restart_reattaches(lake, route, remote):
    program, route.held = remote(), True
    process = program.start("compact", TABLE)
    eventually(lambda: route.submitted)
    process.kill()
    finish(process, status=None)
    route.held = False
    program("compact", TABLE)
    assert_compacted_once(lake, route)


def test_an_interrupt_cancels_the_job(lake, route, remote):
    route.held = True
    process = remote().start("compact", TABLE)
    eventually(lambda: route.submitted)
    process.send_signal(signal.SIGINT)
    assert finish(process, status=None).returncode != 0
    assert route.cancelled == 1 and len(paths(lake)) == 5


def test_sparks_error_reaches_the_receipt(lake, route, remote):
    assert "elsewhere" in str(rewrite(remote(catalog="elsewhere"), outcome="failed"))
    assert len(route.submitted) == 1 and len(paths(lake)) == 5


@pytest.mark.parametrize("route", ["livy"], indirect=True)
def test_a_livy_session_that_dies_says_why(route, remote):
    route.session_fate = "dead"
    program = remote(user="ana", password="s3cret-word", queue="night")
    result = program("compact", TABLE, status=1)
    assert "no such queue" in result.stdout + result.stderr
    assert "s3cret-word" not in result.stdout + result.stderr
    (created,) = route.front.received("POST /sessions$")
    assert created.headers["authorization"] == "Basic YW5hOnMzY3JldC13b3Jk"
    assert created.json()["queue"] == "night" and not route.sessions and not route.submitted


@pytest.mark.parametrize("route", ["livy"], indirect=True)
def test_a_restarted_livy_reuses_numbers(lake, route, remote):
    program, route.held = remote(), True
    process = program.start("compact", TABLE)
    eventually(lambda: route.front.received("GET /sessions/0/statements/0"))
    theirs = {"id": 0, "code": "SELECT 1", "outcome": ({}, None)}
    route.sessions[0] = {"id": 0, "name": "notebook", "state": "idle", "statements": [theirs]}
    finish(process, status=1)
    assert route.sessions[0]["name"] == "notebook" and len(route.submitted) == 1


@pytest.mark.parametrize("route", ["livy"], indirect=True)
def test_a_rivals_rewrite_is_not_taken_for_a_lost_job(lake, spark, route, remote):
    spark.sql(
        "CREATE TABLE db.p (p int) USING iceberg PARTITIONED BY (p)",
        *["INSERT INTO db.p VALUES (1), (2)"] * 2,
    )
    program, route.held = remote(), True
    command = ("compact", "db.p", "--where", "p = 1", "--min-input-files", 2)
    process = program.start(*command)
    eventually(lambda: route.submitted)
    process.kill()
    finish(process, status=None)
    route.sessions.clear()
    route.held = False
    rival = "table => 'db.p', where => 'p = 2', options => map('rewrite-all', 'true')"
    spark.sql(f"CALL system.rewrite_data_files({rival})")
    (receipt,) = program.json(*command)["tables"]
    assert [job["status"] for job in receipt["jobs"]] == ["lost", "succeeded"]
    assert receipt["snapshot_ids"] == [lake.table("db.p").current_snapshot().snapshot_id]


@pytest.mark.parametrize("route", ["emr"], indirect=True)
def test_a_terminated_cluster_gets_no_step(route, remote):
    route.client.terminate_job_flows(JobFlowIds=[route.cluster])
    assert "TERMINATED" in remote()("compact", TABLE, "--json", status=None).stdout
    assert route.submitted == []
