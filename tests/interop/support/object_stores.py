"""SeaweedFS, Azurite, a GCS emulator and moto, each with its vendor's own client.

A store has `url`, `properties`, `properties_via(url)` for going through a proxy, `new_prefix()`,
and `put`, `get` and `paths`, which take and give whole paths and do not involve Sinter.
"""

import base64
import contextlib
import json
import os
import secrets
import sys
from pathlib import Path
from urllib.parse import urlsplit

from support import deps
from support.service import free_port, is_listening, service

ACCESS_KEY, SECRET_KEY = "testkey", "testsecret"
AZURE_ACCOUNT = "lakeaccount"
AZURE_KEY = base64.b64encode(b"a key that guards only an emulator").decode()


def split_path(path):
    """Returns the bucket and the key, with nothing decoded."""
    authority, _, key = path.partition("://")[2].partition("/")
    return authority.partition("@")[0], key


def property_flags(properties):
    return [f"--property={key}={value}" for key, value in properties.items()]


def aws_client(name, url):
    import boto3
    from botocore.config import Config

    config = Config(
        retries={"max_attempts": 1},
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    return boto3.client(name, endpoint_url=url, config=config)


class Store:
    def __init__(self, url):
        self.url = url
        self.properties = self.properties_via(url)
        self.root = None

    def new_prefix(self):
        """An empty place in a bucket that tests share, ending in a slash."""
        self.root = self.root or self.root_of(self.new_bucket())
        return f"{self.root}{secrets.token_hex(4)}/"

    def new_bucket(self):
        """Returns the name of a new bucket."""
        name = f"bucket-{secrets.token_hex(4)}"
        self.create_bucket(name)
        return name

    def paths(self, prefix):
        bucket, key = split_path(prefix)
        return {prefix + name.removeprefix(key) for name in self.keys(bucket, key)}


class LocalStore:
    def __init__(self, directory):
        self.properties = {}
        self.directory = directory

    def new_prefix(self):
        return self.root_of(secrets.token_hex(4))

    def root_of(self, bucket):
        return f"file://{self.directory}/{bucket}/"

    def put(self, path, data):
        file = Path(path.removeprefix("file://"))
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)

    def get(self, path):
        return Path(path.removeprefix("file://")).read_bytes()

    def paths(self, prefix):
        files = Path(prefix.removeprefix("file://")).rglob("*")
        return {f"file://{file}" for file in files if file.is_file()}


class S3Store(Store):
    def __init__(self, url):
        super().__init__(url)
        self.client = aws_client("s3", url)

    @staticmethod
    def properties_via(url):
        return {
            "s3.endpoint": url,
            "s3.region": "us-east-1",
            "s3.access-key-id": ACCESS_KEY,
            "s3.secret-access-key": SECRET_KEY,
        }

    def root_of(self, bucket):
        return f"s3://{bucket}/"

    def create_bucket(self, name):
        self.client.create_bucket(Bucket=name)

    def put(self, path, data):
        bucket, key = split_path(path)
        self.client.put_object(Bucket=bucket, Key=key, Body=data)

    def get(self, path):
        bucket, key = split_path(path)
        return self.client.get_object(Bucket=bucket, Key=key)["Body"].read()

    def keys(self, bucket, prefix):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
        return [item["Key"] for page in pages for item in page.get("Contents", [])]

    def uploads(self, prefix):
        bucket, key = split_path(prefix)
        listed = self.client.list_multipart_uploads(Bucket=bucket).get("Uploads", [])
        return [upload for upload in listed if upload["Key"].startswith(key)]


class AzureStore(Store):
    host = f"{AZURE_ACCOUNT}.dfs.core.windows.net"

    def __init__(self, url):
        from azure.storage.blob import BlobServiceClient

        super().__init__(url)
        credential = {"account_name": AZURE_ACCOUNT, "account_key": AZURE_KEY}
        self.client = BlobServiceClient(f"{url}/{AZURE_ACCOUNT}", credential)

    @staticmethod
    def properties_via(url):
        endpoint = urlsplit(url)
        return {
            "adls.account-name": AZURE_ACCOUNT,
            "adls.account-key": AZURE_KEY,
            "adls.blob-storage-authority": endpoint.netloc,
            "adls.blob-storage-scheme": endpoint.scheme,
            "adls.dfs-storage-authority": endpoint.netloc,
            "adls.dfs-storage-scheme": endpoint.scheme,
        }

    def root_of(self, bucket):
        return f"abfss://{bucket}@{self.host}/"

    def create_bucket(self, name):
        self.client.create_container(name)

    def put(self, path, data, **options):
        self.client.get_blob_client(*split_path(path)).upload_blob(data, **options)

    def get(self, path):
        return self.client.get_blob_client(*split_path(path)).download_blob().readall()

    def keys(self, bucket, prefix):
        container = self.client.get_container_client(bucket)
        return [blob.name for blob in container.list_blobs(name_starts_with=prefix)]


class GcsStore(Store):
    def __init__(self, url):
        from google.auth.credentials import AnonymousCredentials
        from google.cloud import storage

        super().__init__(url)
        options = {"api_endpoint": url}
        self.client = storage.Client("tests", AnonymousCredentials(), client_options=options)

    @staticmethod
    def properties_via(url):
        # The emulator takes few connections at once, and checks no token.
        return {
            "gcs.service.host": url,
            "gcs.oauth2.token": "ya29.emulator-token",
            "gcs.oauth2.token-expires-at": "4102444800000",
            "gcs.max-connections": "4",
        }

    def root_of(self, bucket):
        return f"gs://{bucket}/"

    def create_bucket(self, name):
        self.client.create_bucket(name)

    def put(self, path, data):
        bucket, key = split_path(path)
        self.client.bucket(bucket).blob(key).upload_from_string(data, "application/octet-stream")

    def get(self, path):
        bucket, key = split_path(path)
        return self.client.bucket(bucket).blob(key).download_as_bytes()

    def keys(self, bucket, prefix):
        return [blob.name for blob in self.client.list_blobs(bucket, prefix=prefix)]


def _accepts_writes(store):
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        store.put(store.new_prefix() + "ready", b"x" * 4096)
    except (BotoCoreError, ClientError):
        return False
    return True


@contextlib.contextmanager
def start_s3(directory):
    """SeaweedFS, which checks signatures."""
    credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    actions = ["Admin", "Read", "Write", "List"]
    identity = {"name": "admin", "credentials": credentials, "actions": actions}
    (directory / "s3.json").write_text(json.dumps({"identities": [identity]}))

    names = [
        f"{each}.port{kind}"
        for each in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    ]
    ports = {}
    while len(set(ports.values())) < len(names):
        ports = {name: free_port() for name in names}
    command = [
        deps.conda("seaweedfs=4.18") / "bin/weed",
        *("server", "-filer", "-s3", f"-dir={directory}", f"-s3.config={directory}/s3.json"),
        *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none"),
        *("-master.volumeSizeLimitMB=512", "-volume.max=400", "-volume.minFreeSpace=0"),
        "-s3.port.iceberg=0",
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    store = S3Store(f"http://127.0.0.1:{ports['s3.port']}")

    def is_ready():
        return is_listening(ports["s3.port"]) and _accepts_writes(store)

    with service(command, directory / "log", is_ready, cwd=directory):
        yield store


@contextlib.contextmanager
def _start(directory, store_class, command, port_flag, **options):
    port = free_port()
    log = directory / "log"
    with service(
        [*command, port_flag, port], log, lambda: is_listening(port), cwd=directory, **options
    ):
        yield store_class(f"http://127.0.0.1:{port}")


def start_azure(directory):
    """Azurite, which checks keys and shared access signatures but has no hierarchical namespace."""
    command = [
        deps.npm("azurite@3.35.0") / "azurite-blob",
        *("--blobHost", "127.0.0.1", "--inMemoryPersistence", "--silent"),
        *("--skipApiVersionCheck", "--disableTelemetry"),
    ]
    env = os.environ | {"AZURITE_ACCOUNTS": f"{AZURE_ACCOUNT}:{AZURE_KEY}"}
    return _start(directory, AzureStore, command, "--blobPort", env=env)


def start_gcs(directory):
    """gcp-storage-emulator, which knows neither preconditions nor paging."""
    command = [sys.executable, "-m", "gcp_storage_emulator", "start", "-H", "127.0.0.1", "-q", "-M"]
    return _start(directory, GcsStore, command, "--port")


def start_moto(directory):
    """moto, for STS and Glue. Its S3 keeps any key as it is, but checks no signature."""
    return _start(
        directory, S3Store, [sys.executable, "-m", "moto.server", "-H", "127.0.0.1"], "-p"
    )
