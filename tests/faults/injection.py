"""Runs `tocsin` commands, each in a process of its own that may meet a fault at a chosen step.

A step is a statement that writes, a change to a folder, an fsync, a connection or a call of git. Counted
in steps, a fault lands inside the work however busy the machine is.
"""

import os
import resource
import signal
import sqlite3
import sys
import threading
from contextlib import suppress
from functools import partial
from itertools import count
from types import SimpleNamespace
from typing import NamedTuple

from tests.support import program
from tests.support.feeds import Clock
from tocsin._core import clock
from tocsin.signals import loading
from tocsin.signals.store.database import Transaction
from tocsin.watch import scan

FILLER = "filler"
DISK_SIZE = 64 * 2**20

_AUDITED = {"os.link", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "socket.connect", "subprocess.Popen"}
_WRITING = ("BEGIN IMMEDIATE", "COMMIT", "CREATE", "DELETE", "INSERT", "UPDATE")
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


def run(disk, words, fault=None):
    """Run a command whose data directory is `disk/data`, and whose temporary files are on that disk too."""
    env = {"TMPDIR": str(disk), "NO_PROXY": "*"}
    with program.start(
        "--data", disk / "data", *words, env=env, setup=partial(_prepare, disk, fault)
    ) as process:
        said = process.stderr.read()
    # Steps are reported as zero bytes on stderr, a pipe, which needs no disk.
    return Outcome(process.returncode, said.replace("\0", ""), said.count("\0"))


def _prepare(disk, fault):
    os.setsid()
    signal.alarm(_SECONDS_TO_END)
    clock.time = SimpleNamespace(time=Clock())  # so that two runs store the same
    loading.BYTES_PER_TASK = loading.RECORDS_PER_BATCH = 1  # each file is a transaction of its own
    scan._DOCUMENTS_AT_ONCE = 2
    _count_steps(disk, fault)


def _count_steps(disk, fault):
    steps = count()

    def step():
        os.write(2, b"\0")
        if fault and next(steps) == fault.step:
            _inject(disk, fault)

    def on_statement(sql):
        if sql.lstrip().startswith(_WRITING):
            step()

    def connect(*arguments, connect=sqlite3.connect, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(on_statement)
        return connection

    def rows(db, sql, *arguments, rows=Transaction.rows, **tables):
        on_statement(sql)
        return rows(db, sql, *arguments, **tables)

    sqlite3.connect, Transaction.rows = connect, rows
    os.fsync = lambda descriptor, fsync=os.fsync: step() or fsync(descriptor)
    sys.addaudithook(lambda event, _: event in _AUDITED and step())


def _inject(disk, fault):
    match fault:
        case Fault("kill", delay=0):
            os.killpg(os.getpid(), signal.SIGKILL)  # its own group, which is itself and any git of its own
        case Fault("kill"):
            threading.Timer(fault.delay, _inject, [disk, fault._replace(delay=0)]).start()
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
