"""What the server's background threads have in common."""

import logging
import threading

from tocsin.errors import TocsinError

log = logging.getLogger(__name__)


class Routine(threading.Thread):
    """It can be woken and stopped. One that is stuck on the network does not keep the program from ending."""

    def __init__(self, name: str) -> None:
        super().__init__(name=name, daemon=True)
        self._woken, self._stopping = threading.Event(), threading.Event()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._stopping.set()
        self._woken.set()

    def _rest(self, seconds: float) -> None:
        """Until woken or stopped, at the latest."""
        self._woken.wait(seconds)
        self._woken.clear()

    def _report(self, error: Exception) -> None:
        """A fault of stopping, such as a closed store, is none."""
        if not self._stopping.is_set():
            log.warning("%s: %s", self.name, error, exc_info=not isinstance(error, TocsinError))
