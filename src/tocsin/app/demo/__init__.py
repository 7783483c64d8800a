"""The demo: synthetic world records, two invented towns, and invented web sites to watch."""

from pathlib import Path

DATA = Path(__file__).with_name("data")
FIRST_TOWN = "exampleton"
TOWNS = (FIRST_TOWN, "primerovo")
