"""Each kind of catalog as a Lake. PyIceberg reaches its server directly, Sinter through a proxy.

Every class is a context manager with a fresh `namespace`. Beyond a Lake's members it has:

    properties              what Sinter is given
    before_commit(action)   runs `action` once Sinter's next commit has passed its own checks
    lose_commit_reply()     lets the next commit apply, then drops the connection
    commits_sent()          how many commits reached the proxy
"""

import contextlib
import json
import secrets
import threading
from urllib.parse import quote

import pyarrow as pa
from hive_metastore import ThriftHiveMetastore, ttypes
from pyiceberg.catalog import load_catalog

from support.catalog_servers import POSTGRESQL_PASSWORD
from support.fault_proxy import ALWAYS, FaultProxy, lose_reply, preceded_by
from support.lake import Lake
from support.mock_server import Reply
from support.program import finish
from support.tcp_proxy import TcpProxy


def numbers(start, count=10):
    ids = list(range(start, start + count))
    return pa.table({"id": pa.array(ids, pa.int64()), "text": [f"row {each}" for each in ids]})


class CatalogLake(Lake, contextlib.ExitStack):
    def __init__(self, directory):
        contextlib.ExitStack.__init__(self)
        self.directory = directory
        self.name = f"lake_{secrets.token_hex(4)}"
        self.namespace = f"db_{secrets.token_hex(4)}"
        self.warehouse = f"file://{directory}/warehouse"
        directory.mkdir(parents=True)

    def store_in(self, store):
        """Puts new tables in an object store, for which only PyIceberg is given the keys."""
        self.warehouse = store.new_prefix().rstrip("/")
        self.catalog.properties |= store.properties

    def connect(self, direct, proxied):
        self.properties = direct | proxied
        self.catalog = load_catalog(self.name, **direct)
        self.catalog.create_namespace(self.namespace)

    @property
    def flags(self):
        pairs = (f"--property={key}={value}" for key, value in self.properties.items())
        return ["--catalog", self.name, *pairs]

    def fragmented(self, name="t", file_count=1, namespace=None, **properties):
        """Creates a table of small files, with ids from 0, and returns its whole name."""
        whole = f"{namespace or self.namespace}.{name}"
        batches = [numbers(10 * index) for index in range(file_count)]
        location = f"{self.warehouse}/{secrets.token_hex(4)}"
        self.create(whole, batches, numbers(0).schema, location=location, properties=properties)
        return whole


class SqliteLake(CatalogLake):
    def __init__(self, directory):
        super().__init__(directory)
        self.database = directory / "catalog.db"
        self.connect({"uri": f"sqlite:///{self.database}"}, {})


class TcpLake(CatalogLake):
    def before_commit(self, action):
        self.proxy.inject(self.first_commit_request, before=action)

    def lose_commit_reply(self):
        self.proxy.inject(self.commit_request, lose="reply")

    def commits_sent(self):
        return len(self.proxy.received(self.commit_request))


class PostgresqlLake(TcpLake):
    first_commit_request = commit_request = b"UPDATE iceberg_tables"

    def __init__(self, directory, port):
        super().__init__(directory)
        self.proxy = self.enter_context(TcpProxy(port))
        start = f"postgresql+psycopg2://postgres:{quote(POSTGRESQL_PASSWORD, safe='')}@127.0.0.1"
        self.connect(
            {"uri": f"{start}:{port}/postgres"}, {"uri": f"{start}:{self.proxy.port}/postgres"}
        )
        self.callback(self.catalog.close)


class HiveLake(TcpLake):
    first_commit_request = b"\x00\x04lock"
    commit_request = b"alter_table"

    def __init__(self, directory, port, compares):
        super().__init__(directory)
        self.proxy = self.enter_context(TcpProxy(port))
        direct = {
            "hive.compare-and-swap": str(compares),
            "uri": f"thrift://127.0.0.1:{port}",
            "hive.hive2-compatible": "true",
            "lock-check-min-wait-time": "0.02",
            "lock-check-max-wait-time": "0.1",
            "lock-check-retries": "1000",
        }
        self.connect(direct, {"uri": f"thrift://127.0.0.1:{self.proxy.port}"})

    def call(self, method, *arguments):
        """Calls the metastore, on a connection that no other thread is using."""
        with self.catalog._create_hive_client(self.catalog.properties) as client:
            return getattr(client, method)(*arguments)

    def locks(self):
        return self.call("show_locks", ttypes.ShowLocksRequest(dbname=self.namespace)).locks


def _get_table(client, dbname, tbl_name):
    return client.get_table_req(ttypes.GetTableRequest(dbName=dbname, tblName=tbl_name)).table


# PyIceberg calls a method that Hive 4.0.1 no longer has.
ThriftHiveMetastore.Client.get_table = _get_table


class RestLake(CatalogLake):
    commit_request = "^POST .*/tables/[^/]+$"

    def __init__(self, directory, port):
        super().__init__(directory)
        url = f"http://127.0.0.1:{port}"
        self.proxy = self.enter_context(FaultProxy(url))
        self.connect({"uri": url}, {"uri": self.proxy.url})

    def before_commit(self, action):
        self.proxy.inject(self.commit_request, preceded_by(action))

    def lose_commit_reply(self):
        self.proxy.inject(self.commit_request, lose_reply())

    def add_to_loads(self, more):
        """Adds the members of `more()` to each answer to loading a table."""

        def fault(request, forward):
            return Reply(200, json.loads(forward(request).body) | more())

        return self.proxy.inject("^GET .*/tables/[^/]+$", fault, ALWAYS)

    def commits_sent(self):
        return len(self.proxy.received(self.commit_request))


def glue_error(kind, status=400):
    return Reply(status, {"__type": kind, "Message": "refused by the test"})


class GlueLake(CatalogLake):
    """moto ignores VersionId and keeps any number of versions, so a proxy adds Glue's rules."""

    version_quota = 5

    def __init__(self, directory, moto_url):
        super().__init__(directory)
        self.faults = []  # For Sinter's next updates.
        self.updates = []
        self._archived = 0
        self._turn = threading.Lock()
        glue = self.enter_context(FaultProxy(moto_url))
        glue.inject("", self._enforce_rules, ALWAYS)
        self.proxy = self.enter_context(FaultProxy(glue.url))
        self.proxy.inject("", self._watch, ALWAYS)
        direct = {"type": "glue", "glue.endpoint": glue.url, "glue.region": "us-east-1"}
        self.connect(direct, {"glue.endpoint": self.proxy.url})

    def _enforce_rules(self, request, forward):
        with self._turn:
            if request.headers["x-amz-target"] != "AWSGlue.UpdateTable":
                return forward(request)
            update = request.json()
            lookup = {"DatabaseName": update["DatabaseName"], "Name": update["TableInput"]["Name"]}
            body = json.dumps(lookup).encode()
            headers = {"x-amz-target": "AWSGlue.GetTable", "content-length": len(body)}
            current = forward(type(request)("POST", "/", request.headers | headers, body))
            version = json.loads(current.body)["Table"]["VersionId"]
            if update.get("VersionId", version) != version:
                return glue_error("ConcurrentModificationException")
            self._archived += not update.get("SkipArchive")
            if self._archived > self.version_quota:
                return glue_error("ResourceNumberLimitExceededException")
            return forward(request)

    def _watch(self, request, forward):
        if request.headers["x-amz-target"] == "AWSGlue.UpdateTable":
            self.updates.append(request.json())
            if self.faults:
                return self.faults.pop(0)(request, forward)
        return forward(request)

    def before_commit(self, action):
        self.faults.append(preceded_by(action))

    def lose_commit_reply(self):
        self.faults.append(lose_reply())

    def commits_sent(self):
        return len(self.updates)


class CatalogClient(contextlib.AbstractContextManager):
    """Talks to tests/drivers/catalog_call.c. Each call checks the status and returns the result.

    After a failure that was expected, the result is the error's message.
    """

    def __init__(self, program, properties, name=None, status="ok"):
        self._process = program.start(json.dumps(properties), *([name] if name else []))
        try:
            self.opened = self._answer(status)
        except BaseException:
            self._process.kill()
            raise

    def __exit__(self, *_):
        if self._process.returncode is None:
            finish(self._process)

    def kill(self):
        self._process.kill()
        self._process.communicate()

    def send(self, **request):
        print(json.dumps(request), file=self._process.stdin, flush=True)

    def _answer(self, status):
        __tracebackhide__ = True
        line = self._process.stdout.readline()
        assert line, finish(self._process)
        answer = json.loads(line)
        assert answer["status"] == status, answer["error"]
        return answer["result"] if status == "ok" else answer["error"]

    def __call__(self, status="ok", **request):
        __tracebackhide__ = True
        self.send(**request)
        return self._answer(status)

    def wait(self, status="ok"):
        """The answer to a request made with `send`."""
        return self._answer(status)


def set_properties(**updates):
    """A change that any version of a table accepts."""
    return {"requirements": [], "updates": [{"action": "set-properties", "updates": updates}]}


def tag_head(loaded, name="mark"):
    """A change that holds only while main stays where it was when `loaded` was."""
    head = loaded["metadata"]["current-snapshot-id"]
    return {
        "requirements": [{"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": head}],
        "updates": [
            {"action": "set-snapshot-ref", "ref-name": name, "type": "tag", "snapshot-id": head}
        ],
    }
