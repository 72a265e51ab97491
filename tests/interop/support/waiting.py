"""Waits for what another process or thread is about to do."""

import time


def eventually(probe, seconds=120):
    """The first true value of `probe()`."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, f"still {found!r} after {seconds} s"
        time.sleep(0.05)
    return found
