"""Drives Sinter's storage and HTTP client through tests/drivers/storage_shell.c."""

import json
import secrets

from support.object_stores import AZURE_KEY, SECRET_KEY
from support.program import finish

# Tests put this word in every secret that they make up.
SECRET = "hush"


class Failure(Exception):
    """Reads as "STATUS: MESSAGE", such as "denied: ...", for pytest.raises(match=...)."""

    def __init__(self, result):
        super().__init__(f"{result['status']}: {result['message']}")
        self.value = result.get("value")


def assert_no_secret(text):
    for secret in (SECRET, SECRET_KEY, AZURE_KEY, "ya29."):
        assert secret not in text, f"a secret was printed: {text}"


class Shell:
    """One process, with one storage. No message or log line of it may hold a secret."""

    def __init__(self, program, properties, env=None, **settings):
        self._scratch = program.home
        argument = json.dumps({"properties": properties} | settings)
        self._process = program.start(argument, env=env)
        self.pid = self._process.pid

    def close(self):
        if self._process.returncode is None:
            assert_no_secret(finish(self._process).stderr)

    def call(self, command, **arguments):
        print(json.dumps({"command": command} | arguments), file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        if not line:
            self.close()
        result = json.loads(line)
        assert_no_secret(result["message"])
        if result["status"] != "ok":
            raise Failure(result)
        return result.get("value")

    def append(self, data):
        """Returns the most memory that was charged to the budget meanwhile."""
        source = self._scratch / secrets.token_hex(8)
        source.write_bytes(data)
        try:
            return self.call("append", **{"from": str(source)})
        finally:
            source.unlink()

    def write(self, path, data):
        self.call("create", path=path)
        try:
            most_used_bytes = self.append(data)
        except Failure:
            self.call("finish", abandon=True)
            raise
        self.call("finish")
        return most_used_bytes

    def read(self, path, offset=None, size_bytes=None):
        target = self._scratch / secrets.token_hex(8)
        span = {} if offset is None else {"offset": offset, "size_bytes": size_bytes}
        self.call("read", path=path, to=str(target), **span)
        data = target.read_bytes()
        target.unlink()
        return data

    def stat(self, path):
        """Returns the size and the time of modification."""
        return tuple(self.call("stat", path=path)[0][1:])

    def list(self, prefix):
        """Returns the size and the time of modification by path."""
        files = self.call("list", path=prefix)
        by_path = {path: (size, modified_ms) for path, size, modified_ms in files}
        assert len(by_path) == len(files), "a file was listed twice"
        return by_path

    def remove(self, *paths):
        return self.call("remove", paths=paths)

    def http(self, url, method="GET", **options):
        return self.call("http", url=url, method=method, **options)
