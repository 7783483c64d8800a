"""Runs `tocsin` commands, each in a process of its own that may meet a fault at a chosen step.

A step is a statement that writes, a change to a folder, an fsync, a connection or a call of git. Counted
in steps, a fault lands inside the work however busy the machine is. The processes are forked from one
that has done the imports, which would otherwise take most of the time.
"""

import importlib
import json
import os
import pkgutil
import resource
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

from tests.support import program
from tests.support.feeds import Clock

FILLER = "filler"
DISK_SIZE = 64 * 2**20

_AUDITED = {"os.link", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "socket.connect", "subprocess.Popen"}
_WRITING = ("BEGIN IMMEDIATE", "COMMIT", "CREATE", "DELETE", "INSERT", "UPDATE")
_LAYERS = ("service", "signals", "notices", "watch", "alerts")
_SECONDS_TO_END = 300


class Fault(NamedTuple):
    kind: str  # kill; fill, of a mounted disk; or limit, on the size of files
    step: int
    delay: float = 0  # seconds from that step to a kill, which so falls inside a library's own work
    room: int = 0  # bytes that a disk has left, or that a file may have


class Outcome(NamedTuple):
    status: int
    stderr: str
    steps: int  # that it reached


class Saboteur:
    def __init__(self):
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            cwd=Path(__file__).parents[2],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=program.environment({"OPENBLAS_NUM_THREADS": "1", "NO_PROXY": "*"}),
        )

    def run(self, disk, words, fault=None):
        """Its data directory is `disk/data`, and its temporary files are on that disk too."""
        print(json.dumps([str(disk), list(map(str, words)), fault]), file=self._process.stdin, flush=True)
        return Outcome(*json.loads(self._process.stdout.readline()))

    def close(self):
        self._process.communicate()


def _serve():
    for layer in _LAYERS:
        package = importlib.import_module(f"tocsin.{layer}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
    from tocsin._core import clock
    from tocsin.cli import main as cli
    from tocsin.signals import loading
    from tocsin.watch import scan

    clock.time = SimpleNamespace(time=Clock())  # so that two runs store the same
    loading.BYTES_PER_TASK = loading.RECORDS_PER_BATCH = 1  # each file is a transaction of its own
    scan._DOCUMENTS_AT_ONCE = 2
    for line in sys.stdin:
        disk, words, fault = json.loads(line)
        print(json.dumps(_fork(cli.main, Path(disk), words, fault and Fault(*fault))), flush=True)


def _fork(main, disk, words, fault):
    """Steps are reported as zero bytes on stderr, a pipe, which needs no disk."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        os.setsid()
        signal.alarm(_SECONDS_TO_END)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os.dup2(writing, 2)
        tempfile.tempdir = str(disk)
        sys.argv[1:] = ["--data", str(disk / "data"), *words]
        _count_steps(disk, fault)
        try:
            main()
        except SystemExit as end:
            os._exit(end.code or 0)
    os.close(writing)
    with os.fdopen(reading, errors="replace") as pipe:
        said = pipe.read()
    return Outcome(
        os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), said.replace("\0", ""), said.count("\0")
    )


def _count_steps(disk, fault):
    from tocsin.signals.store.database import Transaction

    steps = count()

    def step():
        os.write(2, b"\0")
        if fault and next(steps) == fault.step:
            _strike(disk, fault)

    def on_statement(sql):
        if sql.lstrip().startswith(_WRITING):
            step()

    def connect(*arguments, connect=sqlite3.connect, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(on_statement)
        return connection

    def value(db, sql, *arguments, value=Transaction.value, **tables):
        on_statement(sql)
        return value(db, sql, *arguments, **tables)

    sqlite3.connect, Transaction.value = connect, value
    os.fsync = lambda descriptor, fsync=os.fsync: step() or fsync(descriptor)
    sys.addaudithook(lambda event, _: event in _AUDITED and step())


def _strike(disk, fault):
    match fault:
        case Fault("kill", delay=0):
            os.killpg(os.getpid(), signal.SIGKILL)  # its own group, which is itself and any git of its own
        case Fault("kill"):
            threading.Timer(fault.delay, _strike, [disk, fault._replace(delay=0)]).start()
        case Fault("limit"):
            resource.setrlimit(resource.RLIMIT_FSIZE, (fault.room, fault.room))
        case Fault("fill"):
            _fill(disk, fault.room)


def _fill(disk, room):
    space = os.statvfs(disk)
    assert disk.is_mount() and space.f_blocks * space.f_frsize == DISK_SIZE, "only the tests' own is filled"
    with (disk / FILLER).open("wb") as filler:
        while (excess := os.statvfs(disk).f_bavail * space.f_frsize - room) > 0:
            with suppress(OSError):  # another thread has taken some meanwhile
                os.posix_fallocate(filler.fileno(), os.fstat(filler.fileno()).st_size, excess)


if __name__ == "__main__":
    _serve()
