"""The settings that the operator chooses on the pages. They override `tocsin.toml`."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import msgspec

from tocsin._core import inventory, sqlite
from tocsin.config import Config, Days
from tocsin.errors import InputError

# The host goes into the pages' security policy, hence the narrow alphabet.
_TILE_TEMPLATE = r"\A(https?://[A-Za-z0-9.-]+(:[0-9]+)?/(?=.*\{z\})(?=.*\{x\})(?=.*\{y\})\S+)?\Z"
_TILE_ADVICE = "The base map needs a tile address such as https://tiles.example/{z}/{x}/{y}.png"


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The settings in force: the stored choices over the values of `tocsin.toml`."""

    paused: bool
    retention_days: Days
    feeds: dict[str, bool]
    basemap_url: Annotated[str, msgspec.Meta(pattern=_TILE_TEMPLATE, max_length=500)] = ""
    basemap_credit: Annotated[str, msgspec.Meta(max_length=200)] = ""
    last_view: Annotated[str, msgspec.Meta(max_length=4000)] = ""


class SettingsFile:
    """The file `settings.sqlite`, which holds only the settings that were changed."""

    def __init__(self, directory: Path, config: Config) -> None:
        self._path = directory / inventory.SETTINGS
        self._config = config
        self._lock = threading.Lock()
        self._is_prepared = False

    def read(self) -> Settings:
        with self._open() as connection:
            try:
                return self._over_config(_chosen(connection))
            except (msgspec.DecodeError, TypeError):  # only valid settings are ever stored
                raise inventory.DamagedError(self._path, "a setting cannot be read") from None

    def change(self, changes: Mapping[str, Any]) -> Settings:
        """Store all of the changes or, if one is invalid, none."""
        with self._open() as connection:
            try:
                settings = self._over_config(_chosen(connection) | dict(changes))
                _store(connection, changes)
            except (msgspec.ValidationError, UnicodeError) as error:
                problem = _TILE_ADVICE if "basemap_url" in str(error) else f"Invalid setting: {error}"
                raise InputError(problem) from None
        return settings

    def switch_feed(self, name: str, enabled: bool) -> None:
        with self._open() as connection:
            _store(connection, {"feeds": _chosen(connection).get("feeds", {}) | {name: enabled}})

    def _over_config(self, chosen: dict[str, Any]) -> Settings:
        defaults = {"paused": self._config.paused, "retention_days": self._config.retention_days}
        settings = msgspec.convert(defaults | {"feeds": {}} | chosen, Settings)
        return msgspec.structs.replace(settings, feeds=self._config.feeds | settings.feeds)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            if not self._is_prepared:
                sqlite.prepare(self._path)
                self._is_prepared = True
            with sqlite.transaction(self._path) as connection:
                yield connection


def _chosen(connection: sqlite3.Connection) -> dict[str, Any]:
    rows = connection.execute("SELECT key, value FROM settings")
    return {key: msgspec.json.decode(value) for key, value in rows}


def _store(connection: sqlite3.Connection, changes: Mapping[str, Any]) -> None:
    rows = [(key, msgspec.json.encode(value).decode()) for key, value in changes.items()]
    connection.executemany("REPLACE INTO settings VALUES (?, ?)", rows)
