"""Polls each feed on a thread of its own, so that one feed's trouble never delays another."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from tocsin.alerts.targets import Target
from tocsin.app import alerts
from tocsin.app.notices import Notices
from tocsin.app.poller import Poller
from tocsin.app.routine import Routine
from tocsin.app.workspace import Workspace

# JOINED: Finishes, in the background, the notices that a crash or a failing model has left.


_SECONDS_BETWEEN_ROUNDS = 20


class Clerk(Routine):
    def __init__(self, notices: Notices) -> None:
        super().__init__("notices")
        self._desk = notices

    def run(self) -> None:
        while not self._stopping.is_set():
            try:
                for _ in self._desk.pipeline.run():
                    if self._stopping.is_set():
                        return
            except Exception as error:
                self._report(error)
            self._rest(_SECONDS_BETWEEN_ROUNDS)


# JOINED: Starts the monitor's runs when they fall due.


log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 20


class MonitorThread(Routine):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__("watch")
        self._workspace, self._monitor = workspace, workspace.monitor

    def run(self) -> None:
        while not self._stopping.is_set():
            try:
                if not self._workspace.settings.read().paused and (run := self._monitor.run_due()):
                    for error in run.errors:
                        log.warning("watch: %s", error)
            except Exception as error:
                self._report(error)
            self._rest(_SECONDS_BETWEEN_LOOKS)


# JOINED: Raises and sends alerts in the background. Every target has its own thread, so none delays another.


_ALERT_INTERVAL = 1
_SECONDS_AFTER_A_FAULT = 30
_REST = 10  # times as long as it took, so that looking leaves the machine to the pages
_LONGEST_REST = 120


class Sentry(Routine):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__("alerts")
        self._workspace, self._zones = workspace, workspace.zones
        self._lanes: dict[str, threading.Thread] = {}
        self._scanned: object = None

    def run(self) -> None:
        while not self._stopping.is_set():
            self._begin("look", self._zones.detector.look, rest=_REST)
            self._begin("scan", self._scan, rest=_REST)
            self._attempt(self._dispatch, rest=0)
            self._rest(_ALERT_INTERVAL)
        for lane in self._lanes.values():
            lane.join()

    def _dispatch(self) -> None:
        for target in self._zones.targets.due():
            self._begin(f"target {target.id}", partial(self._drain, target), rest=0)

    def _drain(self, target: Target) -> None:
        if fault := self._zones.targets.drain(target)[1]:
            log.warning("alerts: %s: %s", target.name, fault)

    def _scan(self) -> None:
        state = self._workspace.database.revision, self._zones.detector.index()
        if state != self._scanned:
            alerts.scan_signals(self._workspace)
            self._scanned = state

    def _begin(self, name: str, work: Callable[[], object], rest: float) -> None:
        """Unless it is still at it."""
        if name not in self._lanes or not self._lanes[name].is_alive():
            self._lanes[name] = threading.Thread(
                target=self._attempt, args=[work, rest], name=name, daemon=True
            )
            self._lanes[name].start()

    def _attempt(self, work: Callable[[], object], rest: float) -> None:
        began = time.thread_time()
        try:
            work()
        except Exception as error:
            self._report(error)
            self._stopping.wait(_SECONDS_AFTER_A_FAULT)
        self._stopping.wait(min(rest * (time.thread_time() - began), _LONGEST_REST))


# A thread that is still waiting for the network after this long is left behind; it holds no transaction.
_SECONDS_TO_STOP = 2


class Scheduler:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._pollers = [Poller(workspace, source, feed) for source, feed in workspace.feeds]
        self.clerk = Clerk(workspace.notices)
        self.sentry = Sentry(workspace)

    @contextmanager
    def running(self) -> Iterator[None]:
        self._workspace.activity = {poller.name: poller.activity for poller in self._pollers}
        started: list[Routine] = [self.clerk, self.sentry]
        if not self._workspace.offline:
            started += [*self._pollers, MonitorThread(self._workspace)]
        for thread in started:
            thread.start()
        try:
            yield
        finally:
            deadline = time.monotonic() + _SECONDS_TO_STOP
            for thread in started:
                thread.stop()
            for thread in started:
                thread.join(max(0, deadline - time.monotonic()))

    def fetch_now(self) -> None:
        for poller in self._pollers:
            poller.fetch_now()

    def settings_changed(self) -> None:
        for poller in self._pollers:
            poller.wake()
