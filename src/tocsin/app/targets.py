"""The targets of alerts: adding and editing them, and sending to them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import filelock
from msgspec.structs import replace

from tocsin import config
from tocsin._core.clock import Clock
from tocsin._core.sqlite import Database
from tocsin.alerts import outbox, store
from tocsin.alerts.channels import channel_of
from tocsin.alerts.detector import AlertDetector
from tocsin.alerts.messages import Alert
from tocsin.alerts.subjects import Subject
from tocsin.alerts.wording import Wordings
from tocsin.alerts.zones import MAX_NAMES, Target, from_fields
from tocsin.errors import FeedError, InputError, TocsinError
from tocsin.notices.store import new_id

_TEST_SUBJECT = Subject(
    topic="test", id="test", title="A test from Tocsin", text="Alerts will reach you here."
)


class TargetRow(store.TargetStatus):
    """A target without its secrets, with its backlog and the outcome of the last attempt to reach it."""

    id: str
    name: str
    type: str  # the name of its channel
    service: str
    url: str  # redacted
    signed: bool
    watch: bool
    health: bool
    burst: int
    zones: list[str]  # ids


class Targets:
    """A data directory's targets. Wherever a name is asked for, an id also serves."""

    def __init__(
        self, directory: Path, database: Database, detector: AlertDetector, clock: Clock, wordings: Wordings
    ) -> None:
        self._wordings = wordings
        self._database, self._detector, self._clock = database, detector, clock
        self._locks = directory / "cache" / "targets"
        self._root = config.load(directory).server.public_url.rstrip("/")
        self.is_muted = False  # nothing is sent, as in the demo

    def add(self, fields: Mapping[str, Any]) -> Target:
        return self._save(replace(from_fields(Target, fields), id=new_id()))

    @contextmanager
    def adding_urls(self, fields: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
        """Give a zone's fields with each URL among its `targets` replaced by a target's id.

        A target is added for a URL that has none, and is removed again if the block raises.
        """
        given = fields.get("targets")
        if not isinstance(given, list | tuple) or len(given) > MAX_NAMES:
            yield fields  # there are none, or the check of the zone refuses them
            return
        added: list[Target] = []
        try:
            ids = [self._id_of_url(each.strip(), added) if _is_url(each) else each for each in given]
            yield {**fields, "targets": ids}
        except TocsinError:
            for target in added:
                self.remove(target.id)
            raise

    def edit(self, name: str, fields: Mapping[str, Any]) -> Target:
        """Change the fields that are given. Alerts that are waiting go to the new URL."""
        target = from_fields(Target, fields, self.get(name))
        return self._save(replace(target, has_raw_secret=False) if "secret" in fields else target)

    def remove(self, name: str) -> None:
        with self._database.writing() as db:
            store.remove_target(db, store.get_target(db, name).id)

    def get(self, name: str) -> Target:
        with self._database.reading() as db:
            return store.get_target(db, name)

    def row(self, name: str) -> TargetRow:
        id = self.get(name).id
        return next(row for row in self.rows() if row["id"] == id)

    def rows(self) -> list[TargetRow]:
        served = defaultdict(list)
        for zone in self._detector.index().zones.values():
            for id in zone.targets:
                served[id].append(zone.id)
        with self._database.reading() as db:
            return [
                {
                    "id": target.id,
                    "name": target.name,
                    "type": channel_of(target).NAME,
                    "service": target.service,
                    "url": channel_of(target).redact(target),
                    "signed": bool(target.secret),
                    "watch": target.watch,
                    "health": target.health,
                    "burst": target.burst,
                    "zones": served[target.id],
                    **store.target_status(db, target.id),
                }
                for target in store.all_targets(db)
            ]

    def test(self, name: str) -> str | None:
        """Send a test message at once, past the outbox. Return the error, if there is one."""
        target = self.get(name)
        if self.is_muted:
            return "the demo sends nothing"
        try:
            self._send(target, store.new_alert(_TEST_SUBJECT, self._clock()))
        except FeedError as error:
            return str(error)
        return None

    def due(self) -> list[Target]:
        """Return the targets for which an alert is due."""
        with self._database.reading() as db:
            ids = [] if self.is_muted else store.targets_due(db, self._clock())
            return [store.get_target(db, id) for id in ids]

    def send_due(self, target: Target) -> tuple[int, str]:
        """Send a target's due alerts, one process at a time. Return the number sent and any error."""
        with filelock.FileLock(self._locks / f"{target.id}.lock"):  # a kill releases it
            return outbox.send_due(self._database, target, partial(self._send, target), self._clock)

    def send_all(self) -> tuple[int, FeedError | None]:
        """Send what is due, each target on a thread of its own. Return the number sent, and any error."""
        due = self.due()
        with ThreadPoolExecutor(len(due) or 1) as pool:
            results = list(pool.map(self.send_due, due))
        errors = [f"{target.name}: {error}" for target, (_, error) in zip(due, results, strict=True) if error]
        message = f"{'; '.join(errors)}; its alerts are kept, and the next run tries again"
        return sum(sent for sent, _ in results), FeedError(message) if errors else None

    def _id_of_url(self, url: str, added: list[Target]) -> str:
        """Return the id of the target at a URL. A new one is named for its service, and put in `added`."""
        with self._database.reading() as db:
            targets = store.all_targets(db)
        if known := next((target for target in targets if target.url == url), None):
            return known.id
        stem = _check(Target(name="", url=url)).casefold()
        names = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
        taken = {target.name.casefold() for target in targets}
        added.append(self.add({"name": next(name for name in names if name not in taken), "url": url}))
        return added[-1].id

    def _send(self, target: Target, alert: Alert) -> None:
        try:
            channel_of(target).send(target, alert.message(self._root, self._wordings), self._clock())
        except Exception as error:
            self._save_attempt(target, outbox.describe_error(error))
            raise
        self._save_attempt(target, None)

    def _save_attempt(self, target: Target, error: str | None) -> None:
        with self._database.writing() as db:
            store.save_attempt(db, target.id, error, self._clock())

    def _save(self, target: Target) -> Target:
        target = replace(target, url=target.url.strip())
        target = replace(target, service=_check(target))
        self._detector.detect()  # what has happened until now is no news to it
        with self._database.writing() as db:
            store.save_target(db, target)
            store.make_due(db, self._clock(), state="pending", target=target.id)
        return target


def _is_url(value: object) -> bool:
    return isinstance(value, str) and "://" in value


def _check(target: Target) -> str:
    """Return the name of the target's service, or raise InputError."""
    if re.search(r"\s", target.url) or "://" not in target.url:
        raise InputError("a target is one URL, such as https://example.org/hook or ntfy://my-topic")
    return channel_of(target).check(target)
