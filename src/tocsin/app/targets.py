"""The targets of alerts, and the sending to them."""

from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from typing import Any

import filelock
from msgspec.structs import replace

from tocsin import config
from tocsin._core.clock import Clock
from tocsin._core.sqlite import Database
from tocsin.alerts import definitions, outbox, sending, store
from tocsin.alerts.detector import AlertDetector
from tocsin.alerts.messages import Alert
from tocsin.alerts.subjects import Subject
from tocsin.alerts.targets import Target
from tocsin.errors import FeedError
from tocsin.notices.store import new_id

_TEST = Subject(topic="test", id="test", title="A test from Tocsin", text="Alerts will reach you here.")


class Targets:
    def __init__(self, directory: Path, database: Database, detector: AlertDetector, clock: Clock) -> None:
        self._database, self._lookout, self._clock = database, detector, clock
        self._locks = directory / "cache" / "targets"
        self._root = config.load(directory).server.public_url.rstrip("/")
        self.is_muted = False  # as in the demo

    def add(self, fields: Mapping[str, Any]) -> Target:
        return self._save(replace(definitions.from_fields(Target, fields), id=new_id()))

    def at(self, url: str) -> Target:
        """The one with this address. If there is none, it is added and named for its service."""
        with self._database.reading() as db:
            every = store.all_targets(db)
        for target in every:
            if target.url == url.strip():
                return target
        stem = sending.service_of(Target(name="", url=url.strip())).casefold()
        names = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
        taken = {target.name.casefold() for target in every}
        return self.add({"name": next(name for name in names if name not in taken), "url": url})

    def edit(self, name: str, fields: Mapping[str, Any]) -> Target:
        target = definitions.from_fields(Target, fields, self.get(name))
        return self._save(replace(target, has_raw_secret=False) if "secret" in fields else target)

    def remove(self, name: str) -> None:
        with self._database.writing() as db:
            store.remove_target(db, store.get_target(db, name).id)

    def get(self, name: str) -> Target:
        with self._database.reading() as db:
            return store.get_target(db, name)

    def row(self, name: str) -> dict[str, Any]:
        id = self.get(name).id
        return next(row for row in self.rows() if row["id"] == id)

    def rows(self) -> list[dict[str, Any]]:
        served = defaultdict(list)
        for zone in self._lookout.index().zones.values():
            for id in zone.targets:
                served[id].append(zone.id)
        with self._database.reading() as db:
            return [
                {
                    "id": target.id,
                    "name": target.name,
                    "type": "webhook" if target.is_webhook else "apprise",
                    "service": target.service,
                    "url": target.redacted,
                    "signed": bool(target.secret),
                    "watch": target.watch,
                    "health": target.health,
                    "burst": target.burst,
                    "zones": served[target.id],
                }
                | store.target_status(db, target.id)
                for target in store.all_targets(db)
            ]

    def test(self, name: str) -> str | None:
        """Sends a message at once, past the outbox. Gives the fault, if there is one."""
        target = self.get(name)
        if self.is_muted:
            return "the demo sends nothing"
        try:
            self._send(target, store.new_alert(_TEST, self._clock()))
        except FeedError as error:
            return str(error)
        return None

    def due(self) -> list[Target]:
        with self._database.reading() as db:
            ids = [] if self.is_muted else store.targets_due(db, self._clock())
            return [store.get_target(db, id) for id in ids]

    def drain(self, target: Target) -> tuple[int, str]:
        """The number sent, and any fault. The lock ends with its process, so a kill delays nothing."""
        with filelock.FileLock(self._locks / f"{target.id}.lock"):
            return outbox.drain(self._database, target, lambda alert: self._send(target, alert), self._clock)

    send_due = drain

    def send_all(self) -> dict[str, tuple[int, str]]:
        """By name, each on a thread of its own."""
        due = self.due()
        with ThreadPoolExecutor(len(due) or 1) as pool:
            return dict(zip((target.name for target in due), pool.map(self.drain, due), strict=True))

    def _send(self, target: Target, alert: Alert) -> None:
        try:
            sending.send(target, alert, self._root, self._clock())
        except Exception as error:
            self._note_attempt(target, outbox.fault_of(error))
            raise
        self._note_attempt(target, None)

    def _note_attempt(self, target: Target, fault: str | None) -> None:
        with self._database.writing() as db:
            store.save_attempt(db, target.id, fault, self._clock())

    def _save(self, target: Target) -> Target:
        target = replace(target, url=target.url.strip())
        target = replace(target, service=sending.service_of(target))
        self._lookout.look()  # what has happened until now is no news to it
        with self._database.writing() as db:
            if any(old.id == target.id and old.url != target.url for old in store.all_targets(db)):
                store.remove_attempt(db, target.id)
            store.save_target(db, target)
            store.make_due(db, self._clock(), state="pending", target=target.id)
        return target
