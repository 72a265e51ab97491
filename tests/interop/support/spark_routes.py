"""Ways for Sinter to reach the suite's one Spark: Spark Connect, Livy and the two kinds of EMR.

Spark Connect is Spark's own server. Livy is a stand-in written from its REST API. EMR is moto,
which records jobs but runs none, behind a front that runs them and reports their states.
"""

import contextlib
import json
import re
import runpy
import select
import socket
import ssl
import sys
import threading
import uuid
from dataclasses import replace
from unittest import mock
from urllib.parse import parse_qs

import boto3

from support.environment import ROOT
from support.fault_proxy import FaultProxy
from support.mock_server import MockServer, Reply
from support.waiting import eventually

ROLE = "arn:aws:iam::123456789012:role/maintenance"


def configured(sinter, lake, **settings):
    """The command line with one engine, which it uses for everything."""
    path = sinter.home / f"{uuid.uuid4()}.yaml"
    path.write_text(json.dumps({"engines": {"spark": {"catalog": lake.name} | settings}}))
    return sinter.with_flags(*lake.flags, "--config", path, "--engine", "spark")


class Connect:
    """Spark Connect, served from the shared session's JVM. It stops with that."""

    def __init__(self, spark):
        self.spark = spark
        self.context = spark.session.sparkContext
        package = spark.jvm.org.apache.spark.sql.connect.service
        service = getattr(getattr(package, "SparkConnectService$"), "MODULE$")
        service.start(self.context._jsc.sc())
        self.port = service.localPort()

    def settings(self, lake, **conf):
        """A Connect session does not inherit the shared one's catalogs."""
        prefix = f"spark.sql.catalog.{lake.name}"
        known = self.spark.session.conf.getAll
        catalog = {key: value for key, value in known.items() if key.startswith(prefix)}
        return {"uri": f"sc://127.0.0.1:{self.port}", "ui_url": "none", "conf": catalog | conf}

    def active_jobs(self):
        return len(self.context.statusTracker().getActiveJobsIds())

    @contextlib.contextmanager
    def occupied(self):
        """Takes Spark's one core with a query, so that other jobs wait."""

        def query():
            self.context.setJobGroup("analyst", "a long query", interruptOnCancel=True)
            with contextlib.suppress(Exception):  # It ends by being cancelled.
                self.spark.rows(
                    "SELECT reflect('java.lang.Thread', 'sleep', id + 600000) FROM range(1)"
                )

        thread = threading.Thread(target=query)
        thread.start()
        try:
            eventually(self.active_jobs)
            yield
        finally:
            self.context.cancelJobGroup("analyst")
            thread.join()


@contextlib.contextmanager
def tls_front(port, certificate):
    """Gives a port that ends TLS for HTTP/2, as a gateway before Spark Connect does."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate)
    context.set_alpn_protocols(["h2"])

    def relay(plain):
        with (
            contextlib.suppress(OSError),
            context.wrap_socket(plain, server_side=True) as client,
            socket.create_connection(("127.0.0.1", port)) as server,
        ):
            while source := select.select([client, server], [], [])[0][0]:
                if not (data := source.recv(1 << 16)):
                    return
                (server if source is client else client).sendall(data)

    def accept():
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=relay, args=listener.accept()[:1], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1]
        listener.shutdown(socket.SHUT_RDWR)


class Runner:
    """Runs the jobs of a stand-in, each when it is first polled while `held` is false."""

    def __init__(self, spark):
        self.spark = spark
        self.held = False
        self.submitted = []
        self.cancelled = 0

    def outcome(self, job, run):
        """None while the job runs, then (value, error)."""
        if "outcome" not in job and not self.held:
            try:
                job["outcome"] = (run(), None)
            except Exception as error:
                job["outcome"] = (None, str(error))
        return job.get("outcome")


class Livy(Runner):
    def __init__(self, spark, stack, moto=None):
        super().__init__(spark)
        self.sessions = {}
        self.batches = []
        self.session_fate = "idle"
        self._server = stack.enter_context(MockServer(self._handle))
        self.front = stack.enter_context(FaultProxy(self._server.url))
        self.settings = {"uri": f"livy://127.0.0.1:{self.front.port}"}

    def add_foreign_job(self):
        self.batches.append({"id": len(self.batches), "name": "etl", "state": "running"})

    def end_foreign_jobs(self):
        for batch in self.batches:
            batch["state"] = "success"

    def _handle(self, request):
        if request.method != "GET" and "x-requested-by" not in request.headers:
            return Reply(400, "Missing Required Header for CSRF protection.")
        match request.method, *request.path.strip("/").split("/"):
            case "GET", ("sessions" | "batches") as what:
                items = self.batches if what == "batches" else list(self.sessions.values())
                start, size = int(request.query["from"]), int(request.query["size"])
                page = [self._view(item) for item in items[start : start + size]]
                return Reply(200, {"from": start, "total": len(items), "sessions": page})
            case "POST", "sessions":
                assert set(request.json()) <= {"kind", "name", "conf", "proxyUser", "queue"}
                number = max(self.sessions, default=-1) + 1
                session = {"id": number, "state": "starting", "statements": [], "log": []}
                self.sessions[number] = request.json() | session
                return Reply(201, self._view(self.sessions[number]))
            case method, "sessions", number, *rest if int(number) in self.sessions:
                return self._in_session(self.sessions[int(number)], request, method, *rest)
        return Reply(404, {"msg": "Session not found."})

    def _in_session(self, session, request, *route):
        statements = session["statements"]
        match route:
            case ("GET",):
                view = self._view(session)
                if session["state"] == "starting":
                    session["state"] = self.session_fate
                    session["log"] = ["java.lang.Exception: no such queue", "stderr: "]
                return Reply(200, view)
            case ("DELETE",):
                self.cancelled += any("outcome" not in each for each in statements)
                del self.sessions[session["id"]]
                return Reply(200, {"msg": "deleted"})
            case "POST", "statements":
                if session["state"] != "idle":
                    return Reply(500, f"IllegalStateException: Session is in {session['state']}")
                self.submitted.append(request.json()["code"])
                statements.append({"id": len(statements), "code": request.json()["code"]})
                return Reply(201, statements[-1] | {"state": "waiting", "output": None})
            case "GET", "statements":
                return Reply(200, {"statements": [self._statement(each) for each in statements]})
            case "GET", "statements", number if int(number) < len(statements):
                return Reply(200, self._statement(statements[int(number)]))
        return Reply(404, {"msg": "Statement not found"})

    def _view(self, session):
        view = {key: value for key, value in session.items() if key != "statements"}
        busy = any("outcome" not in each for each in session.get("statements", []))
        return view | ({"state": "busy"} if busy else {})

    def _statement(self, statement):
        def run():
            result = self.spark.session.sql(statement["code"])
            return {"schema": result.schema.jsonValue(), "data": result.take(1000)}

        view = {"id": statement["id"], "code": statement["code"]}
        match self.outcome(statement, run):
            case None:
                return view | {"state": "running", "output": None}
            case table, None:
                output = {"status": "ok", "data": {"application/json": table}}
            case _, error:
                output = {"status": "error", "ename": "Error", "evalue": error, "traceback": []}
        return view | {"state": "available", "output": output}


class Emr(Runner):
    def __init__(self, spark, stack, moto):
        super().__init__(spark)
        self.jobs = {}
        self._moto = stack.enter_context(FaultProxy(moto.url))
        self._server = stack.enter_context(MockServer(self._handle))
        self.front = stack.enter_context(FaultProxy(self._server.url))

    def end_foreign_jobs(self):
        for job in self.jobs.values():
            job.setdefault("outcome", (None, None))

    def cancel(self, job_id):
        self.cancelled += 1
        self.jobs[job_id]["outcome"] = (None, "cancelled")

    def state(self, job_id, running, succeeded):
        job = self.jobs[job_id]
        match job.get("outcome"):
            case None:
                return running
            case _, None:
                return succeeded
            case _, error:
                return "CANCELLED" if error == "cancelled" else "FAILED"

    def forward(self, request, service):
        assert f"/us-east-1/{service}/aws4_request" in request.headers["authorization"]
        reply = self._moto.forward(request)
        assert reply.status == 200, reply.body
        return json.loads(reply.body)


class EmrSteps(Emr):
    """moto has no CancelSteps, and its steps never end."""

    def __init__(self, spark, stack, moto):
        super().__init__(spark, stack, moto)
        self.client = boto3.client("emr", "us-east-1", endpoint_url=moto.url)
        instances = {"InstanceCount": 1, "KeepJobFlowAliveWhenNoSteps": True}
        instances |= {"MasterInstanceType": "m5.xlarge", "SlaveInstanceType": "m5.xlarge"}
        self.cluster = self.client.run_job_flow(
            Name="lake", Instances=instances, JobFlowRole="ec2", ServiceRole="emr"
        )["JobFlowId"]
        self.settings = {"uri": f"emr://{self.cluster}", "endpoint": self.front.url}

    def add_foreign_job(self):
        step = {"Name": "etl", "HadoopJarStep": {"Jar": "etl.jar"}}
        (step_id,) = self.client.add_job_flow_steps(JobFlowId=self.cluster, Steps=[step])["StepIds"]
        self.jobs[step_id] = {}

    def _handle(self, request):
        action, given = request.headers["x-amz-target"].partition(".")[2], request.json()
        if action == "CancelSteps":
            self.cancel(*given["StepIds"])
            return Reply(200, {"CancelStepsInfoList": [{"Status": "SUBMITTED"}]})
        wanted = given.pop("StepStates", None)
        body = json.dumps(given).encode()
        headers = request.headers | {"content-length": len(body)}
        answer = self.forward(replace(request, body=body, headers=headers), "elasticmapreduce")
        if action == "AddJobFlowSteps":
            self._take(*given["Steps"], *answer["StepIds"])
        elif action == "DescribeStep":
            job = self.jobs[given["StepId"]]
            self.outcome(job, lambda: self.spark.sql(job["sql"]))
            self._describe(answer["Step"])
        elif action == "ListSteps":
            steps = [self._describe(step) for step in answer["Steps"]]
            answer["Steps"] = [s for s in steps if not wanted or s["Status"]["State"] in wanted]
        return Reply(200, answer)

    def _take(self, step, step_id):
        command, *confs, flag, statement = arguments = step["HadoopJarStep"]["Args"]
        assert (command, flag, set(confs[::2])) == ("spark-sql", "-e", {"--conf"})
        assert step["ActionOnFailure"] == "CONTINUE" and len("".join(arguments)) <= 10240
        self.submitted.append(statement)
        self.jobs[step_id] = {"sql": statement}

    def _describe(self, step):
        step["Status"]["State"] = self.state(step["Id"], "RUNNING", "COMPLETED")
        if step["Status"]["State"] == "FAILED":
            step["Status"]["FailureDetails"] = {"Message": self.jobs[step["Id"]]["outcome"][1]}
        return step


class EmrServerless(Emr):
    """moto's runs succeed at once."""

    def __init__(self, spark, stack, moto):
        super().__init__(spark, stack, moto)
        self.client = boto3.client("emr-serverless", "us-east-1", endpoint_url=moto.url)
        created = self.client.create_application(releaseLabel="emr-6.5.0", type="SPARK")
        self.application = created["applicationId"]
        self.settings = {
            "uri": f"emr-serverless://{self.application}",
            "endpoint": self.front.url,
            "execution_role": ROLE,
            "entry_point": "s3://tools/run_sql.py",
        }
        self.add_foreign_job()  # moto cannot list the runs of an application that has none.
        self.end_foreign_jobs()

    def add_foreign_job(self):
        run = self.client.start_job_run(applicationId=self.application, executionRoleArn=ROLE)
        self.jobs[run["jobRunId"]] = {}

    def _handle(self, request):
        wanted = parse_qs(request.target.partition("?")[2]).get("states")
        target = re.sub(r"&states=\w+", "", request.target)
        answer = self.forward(replace(request, target=target), "emr-serverless")
        if request.method == "POST":
            arguments = request.json()["jobDriver"]["sparkSubmit"]["entryPointArguments"]
            self.submitted += arguments
            self.timeout_minutes = request.json().get("executionTimeoutMinutes")
            self.jobs[answer["jobRunId"]] = {"arguments": arguments}
        elif request.method == "DELETE":
            self.cancel(answer["jobRunId"])
        elif "jobRun" in answer:
            job_id = request.path.rpartition("/")[2]
            self.outcome(self.jobs[job_id], lambda: self._run_script(self.jobs[job_id]))
            self._describe(answer["jobRun"], job_id)
        elif "jobRuns" in answer:
            runs = [self._describe(run, run["id"]) for run in answer["jobRuns"]]
            answer["jobRuns"] = [run for run in runs if not wanted or run["state"] in wanted]
        return Reply(200, answer)

    def _run_script(self, job):
        with mock.patch.object(sys, "argv", ["run_sql.py", *job["arguments"]]):
            runpy.run_path(str(ROOT / "deploy/emr-serverless/run_sql.py"))

    def _describe(self, run, job_id):
        run["state"] = self.state(job_id, "RUNNING", "SUCCESS")
        if run["state"] == "FAILED":
            run["stateDetails"] = self.jobs[job_id]["outcome"][1][:256]
        return run
