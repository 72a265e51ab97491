"""Starts and stops the servers that tests talk to."""

import contextlib
import os
import signal
import socket
import subprocess
import time


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def service(command, log_path, is_ready, timeout_seconds=300, **popen_options):
    """Runs `command` for the length of a `with` block, which is entered once `is_ready()` is true.

    An OSError from `is_ready` means not yet. Leaving the block kills the server and its children.
    """
    with open(log_path, "wb") as log:
        process = subprocess.Popen(
            [str(part) for part in command],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.STDOUT,
            process_group=0,
            **popen_options,
        )
    try:
        deadline = time.monotonic() + timeout_seconds
        while not _holds(is_ready):
            if process.poll() is not None or time.monotonic() > deadline:
                tail = log_path.read_text(errors="replace")[-4000:]
                raise RuntimeError(f"{command[0]} did not start; {log_path} ends:\n{tail}")
            time.sleep(0.1)
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _holds(condition):
    try:
        return condition()
    except OSError:
        return False
