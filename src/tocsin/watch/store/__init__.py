"""The monitor's tables in `state.sqlite`."""

from pathlib import Path

from tocsin._core.sqlite import Database

FILE = "state.sqlite"


def connect(directory: Path) -> Database:
    """Open the monitor's tables, and create or migrate them if need be."""
    return Database(directory / FILE, "watch", Path(__file__).with_name("migrations"))
