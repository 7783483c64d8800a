"""A real Dask scheduler and its workers, each a process on loopback.

They are forked from the process that has imported Tocsin for `program`, which saves seconds on each.
"""

import importlib
import json
import multiprocessing
import os
import sys

from tests.support import program
from tests.support.standin import eventually

_LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


class Cluster:
    def __init__(self, folder):
        self._folder, self.processes = folder, []
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
        try:
            eventually(lambda: file.exists() and file.read_text().endswith("}"), 90)
        except BaseException:
            self.close()
            raise
        self.address = json.loads(file.read_text())["address"]

    def add_workers(self, count, env=None, site=None):
        """Start workers without a nanny, so that a killed one stays dead. `site` goes first on their path."""
        first = len(self.processes)
        for _ in range(count):
            self._start("worker", self.address, "--nthreads", "1", "--no-nanny", env=env, site=site)
        logs = [self._log(number) for number in range(first, first + count)]
        eventually(lambda: all("Registered to" in log.read_text() for log in logs), 90)
        return self.processes[first:]

    def close(self):
        for process in self.processes:
            process.kill()
            process.join()

    def _start(self, role, *words, env=None, site=None):
        env = program.environment({"DASK_TEMPORARY_DIRECTORY": str(self._folder)} | (env or {}))
        log = self._log(len(self.processes))
        log.touch()
        arguments = role, [*_LOOPBACK, *map(str, words)], env, site, log
        self.processes.append(multiprocessing.get_context("forkserver").Process(target=_main, args=arguments))
        self.processes[-1].start()
        return self.processes[-1]

    def _log(self, number):
        return self._folder / f"{number}.log"


def _main(role, words, env, site, log):
    descriptor = os.open(log, os.O_WRONLY)
    for stream in (1, 2):
        os.dup2(descriptor, stream)
    os.chdir(log.parent)
    os.environ.clear()
    os.environ.update(env)
    if site:
        sys.path.insert(0, str(site))
    importlib.import_module(f"distributed.cli.dask_{role}").main(words)
