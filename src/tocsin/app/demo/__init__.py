"""The demo: synthetic world records, two invented towns, and invented web sites to watch."""

from pathlib import Path
from typing import Any

DATA = Path(__file__).with_name("data")
FIRST_TOWN = "exampleton"
TOWNS = (FIRST_TOWN, "primerovo")


def demo_workspace() -> Any:  # to be deleted once tests/app/test_alerts.py imports it from its module
    from tocsin.app.demo import workspace

    return workspace.demo_workspace()
