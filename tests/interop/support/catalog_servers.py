"""Real catalog servers: PostgreSQL, Hive Metastore 2 and 4, and Iceberg's REST handlers."""

import contextlib
import os
import shutil
import signal
import subprocess
import tarfile
import tempfile
from importlib.util import find_spec
from pathlib import Path

import psycopg2

from support import deps
from support.service import free_port, is_listening, service
from support.spark import JARS, LIGHT_JVM_OPTIONS

_LAUNCHERS = Path(__file__).parent / "java"
_SPARK_JARS = Path(find_spec("pyspark").origin).parent / "jars"
_HIVE_4 = "org.apache.hive:hive-standalone-metastore-server:4.0.1:tar.gz:bin"
# That archive expects a Hadoop installation to provide these.
_HADOOP_FROM_SPARK = ["hadoop-client-*", "slf4j-api-*", "httpclient-4*", "gson-*"]
_HADOOP_FROM_MAVEN = [
    "commons-collections:commons-collections:3.2.2",
    "javax.servlet:javax.servlet-api:3.1.0",
    "org.apache.hadoop:hadoop-hdfs:3.4.2",
]

POSTGRESQL_PASSWORD = "p/ss@w?rd:%s3cret"


def _postgresql_programs():
    def find():
        return sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or shutil.which("initdb")

    if not find():
        deps.apt("postgresql")
    found = find()
    return Path(found if isinstance(found, str) else found[-1]).resolve().parent


@contextlib.contextmanager
def start_postgresql(directory):
    """Yields the port. The user is "postgres", with POSTGRESQL_PASSWORD."""
    programs = _postgresql_programs()
    port = free_port()
    # It refuses to run as root, and no other user can enter pytest's directories.
    user = {"user": "nobody"} if os.geteuid() == 0 else {}

    def is_ready():
        with contextlib.suppress(psycopg2.OperationalError):
            connect_postgresql(port).close()
            return True

    with tempfile.TemporaryDirectory() as home:
        if user:
            shutil.chown(home, **user)
        Path(home, "password").write_text(POSTGRESQL_PASSWORD)
        access = ["--username=postgres", "--auth=scram-sha-256", "--pwfile=password"]
        initialise = [programs / "initdb", "--no-sync", "--encoding=UTF8", *access, "data"]
        subprocess.run(initialise, cwd=home, check=True, capture_output=True, **user)
        command = [
            programs / "postgres",
            "-D",
            "data",
            "-F",
            "-h",
            "127.0.0.1",
            "-p",
            port,
            "-k",
            "",
        ]
        with service(command, directory / "postgres.log", is_ready, cwd=home, **user) as server:
            try:
                yield port
            finally:
                # Its children lead groups of their own, and its shared memory outlives a kill.
                server.send_signal(signal.SIGQUIT)
                server.wait()


def connect_postgresql(port):
    return psycopg2.connect(
        host="127.0.0.1", port=port, user="postgres", password=POSTGRESQL_PASSWORD
    )


@contextlib.contextmanager
def _java_server(directory, class_path, arguments, port):
    command = [deps.java(), *LIGHT_JVM_OPTIONS, "-Xmx1g", "-cp", ":".join(map(str, class_path))]
    log = directory / "server.log"
    with service([*command, *arguments], log, lambda: is_listening(port), cwd=directory):
        yield port


def start_rest(directory):
    """Yields the port. Table metadata is kept in memory, so tables can be located anywhere."""
    port = free_port()
    class_path = [deps.jar(JARS[0]), *_SPARK_JARS.glob("slf4j-api-*.jar")]
    return _java_server(directory, class_path, [_LAUNCHERS / "RestCatalogServer.java", port], port)


def _configure_metastore(directory, file_name, more):
    settings = {
        "javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true",
        "hive.metastore.warehouse.dir": f"file://{directory}/warehouse",
        "hive.metastore.schema.verification": "false",
        "datanucleus.connectionPoolingType": "HikariCP",
    } | more
    entries = (
        f"<property><name>{k}</name><value>{v}</value></property>" for k, v in settings.items()
    )
    (directory / file_name).write_text(f"<configuration>{''.join(entries)}</configuration>")
    (directory / "log4j2.properties").write_text("rootLogger.level = error\n")


def start_hive2(directory):
    """Yields the port of the Hive 2.3 that comes with PySpark."""
    port = free_port()
    _configure_metastore(directory, "hive-site.xml", {"datanucleus.schema.autoCreateAll": "true"})
    arguments = [_LAUNCHERS / "Metastore2.java", port]
    return _java_server(directory, [directory, _SPARK_JARS / "*"], arguments, port)


def start_hive4(directory):
    """Yields the port of Hive 4's standalone metastore, which on Derby cannot compare and swap."""

    def unpack(target):
        with tarfile.open(deps.jar(_HIVE_4)) as archive:
            archive.extractall(target)

    home = next(deps.cached("unpacked", _HIVE_4, unpack).glob("*-bin"))
    port = free_port()
    schema = home / "scripts/metastore/upgrade/derby/hive-schema-4.0.0.derby.sql"
    package = "org.apache.hadoop.hive.metastore"
    settings = {
        "metastore.thrift.bind.host": "127.0.0.1",
        "metastore.thrift.port": port,
        "metastore.expression.proxy": f"{package}.DefaultPartitionExpressionProxy",
        "metastore.task.threads.always": f"{package}.events.EventCleanerTask",
        "metastore.hmshandler.retry.attempts": 1,
        "metastore.hmshandler.retry.interval": "10ms",
        "metastore.housekeeping.threads.on": "false",
    }
    _configure_metastore(directory, "metastore-site.xml", settings)
    hadoop = [jar for pattern in _HADOOP_FROM_SPARK for jar in _SPARK_JARS.glob(pattern)]
    hadoop += map(deps.jar, _HADOOP_FROM_MAVEN)
    arguments = [_LAUNCHERS / "Metastore4.java", schema]
    return _java_server(directory, [directory, home / "lib/*", *hadoop], arguments, port)
