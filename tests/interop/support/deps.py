"""Installs programs and jars on first use, into the cache. Safe to call from several processes.

Every function raises Unavailable when it cannot install. A test that meets it is skipped, or fails
when CI=true.
"""

import fcntl
import re
import shutil
import subprocess

from support.environment import CACHE, ROOT

_MAVEN_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy"


class Unavailable(Exception):
    """A dependency could not be installed."""


def run_installer(*command, cwd=None):
    """Runs one installation step."""
    command = [str(part) for part in command]
    if not shutil.which(command[0]):
        raise Unavailable(f"{command[0]} is not on PATH, and is needed for: {' '.join(command)}")
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if result.returncode != 0:
        raise Unavailable(f"{' '.join(command)} failed:\n{(result.stdout + result.stderr)[-2000:]}")


def cached(kind, name, fill):
    """Returns a directory that `fill(directory)` has created and filled, calling it only once."""
    directory = CACHE / kind / re.sub(r"[^\w.-]+", "-", name)
    complete = directory / ".complete"
    if complete.exists():
        return directory
    directory.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{directory}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            shutil.rmtree(directory, ignore_errors=True)
            fill(directory)
            complete.touch()
    return directory


def apt(*packages):
    """Installs Debian packages."""
    run_installer(ROOT / "scripts/apt-install", *packages)


def program(name, package):
    """Returns the path of a program, installing its Debian package if it is not on PATH."""
    if not shutil.which(name):
        apt(package)
    path = shutil.which(name)
    if not path:
        raise Unavailable(f"{name} is not on PATH: install {package}")
    return path


def java():
    """Returns the path of the java launcher."""
    return program("java", "openjdk-17-jdk-headless")


def jar(coordinates):
    """Returns the path of one artifact, without dependencies: GROUP:NAME:VERSION[:TYPE:KIND]."""

    def fill(directory):
        java()
        directory.mkdir()
        options = [f"-Dartifact={coordinates}", f"-DoutputDirectory={directory}"]
        run_installer(program("mvn", "maven"), "-q", "-B", _MAVEN_COPY, *options, cwd=directory)

    return next(cached("maven", coordinates, fill).glob("[!.]*"))


def conda(spec, *options):
    """Returns the prefix that holds a conda-forge package, such as "seaweedfs=4.18"."""

    def fill(prefix):
        channel = ["--override-channels", "--channel", "conda-forge"]
        places = ["--root-prefix", CACHE / "mamba", "--prefix", prefix]
        run_installer("micromamba", "create", "--yes", "--quiet", *places, *channel, *options, spec)

    return cached("conda", spec, fill)


def npm(spec):
    """Returns the directory that holds the programs of an npm package, such as "azurite@3.35.0"."""

    def fill(prefix):
        directory = ["--prefix", prefix]
        run_installer(program("npm", "npm"), "install", "--no-audit", "--no-fund", *directory, spec)

    return cached("npm", spec, fill) / "node_modules/.bin"
