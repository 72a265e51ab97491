"""Runs sinter and the test drivers, failing the test on a crash or a sanitizer report."""

import json
import os
import re
import signal
import subprocess

from support.environment import ROOT

_SANITIZER_REPORT = re.compile(r"\w+Sanitizer[:,]|: runtime error: ")
_CRASHES = {-signal.SIGABRT, -signal.SIGBUS, -signal.SIGFPE, -signal.SIGILL, -signal.SIGSEGV}
_SANITIZER_OPTIONS = {
    "ASAN_OPTIONS": "detect_leaks=1:detect_stack_use_after_return=1",
    "UBSAN_OPTIONS": "print_stacktrace=1",
}


def binary(name):
    """The path of "sinter" or of a test driver, under $SINTER_BUILD_DIR."""
    build = ROOT / os.environ.get("SINTER_BUILD_DIR", "build")
    path = build / name if name == "sinter" else build / "tests" / name
    assert path.exists(), f"{path} is missing: build it with `ninja -C {build} {name}`"
    return path


class Program:
    """A binary with arguments added to every call, and a home directory of its own."""

    def __init__(self, name, home, flags=()):
        self.name = name
        self.home = home
        self.flags = list(flags)

    def with_flags(self, *flags):
        """The same program with other standing flags, for example those of another catalog."""
        return Program(self.name, self.home, flags)

    def __call__(self, *arguments, status=0, stdin=None, timeout_seconds=300, **options):
        """Runs to the end and checks the exit status, unless `status` is None."""
        return finish(self.start(*arguments, **options), status, stdin, timeout_seconds)

    def json(self, *arguments, **options):
        """Runs with --json and returns the parsed output."""
        return json.loads(self(*arguments, "--json", **options).stdout)

    def start(self, *arguments, env=None, text=True, under=()):
        """Returns a Popen with three pipes, to pass to `finish`.

        None in `env` unsets a name. `under` is a command that runs the program, such as strace.
        """
        own_home = {"HOME": self.home, "XDG_STATE_HOME": self.home / "state"}
        merged = os.environ | _SANITIZER_OPTIONS | own_home | (env or {})
        return subprocess.Popen(
            [str(part) for part in [*under, binary(self.name), *arguments, *self.flags]],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=self.home,
            env={name: str(value) for name, value in merged.items() if value is not None},
            **({"encoding": "utf-8", "errors": "replace"} if text else {}),
        )


def finish(process, status=0, stdin=None, timeout_seconds=300, earlier_errors=""):
    """Waits for a started program and returns its CompletedProcess.

    `earlier_errors` is what the caller has already read from stderr.
    """
    __tracebackhide__ = True
    try:
        stdout, stderr = process.communicate(stdin, timeout_seconds)
    finally:
        process.kill()
    errors = earlier_errors + (
        stderr if isinstance(stderr, str) else stderr.decode(errors="replace")
    )
    code = process.returncode
    story = f"{' '.join(process.args)} exited with {code}\n{errors}\n{stdout[-4000:]}"
    assert not _SANITIZER_REPORT.search(errors) and code not in _CRASHES, story
    assert status is None or code == status, story
    return subprocess.CompletedProcess(process.args, code, stdout, stderr)
