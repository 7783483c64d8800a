"""Looks at a data directory and the services that it names, and says what to mend."""

import os
import shutil
import stat
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import polars as pl
from msgspec import Struct

from tocsin import config
from tocsin._core import clock, inventory, sqlite
from tocsin._core.http import Http
from tocsin._core.llm import Model
from tocsin._core.storage import open_storage
from tocsin.app import access, retention, stores
from tocsin.app import snapshots as publishing
from tocsin.app.notices import Notices
from tocsin.app.rpc import operation
from tocsin.app.watch import Monitor, definition_of
from tocsin.app.workspace import Workspace, source_options
from tocsin.app.zones import Zones
from tocsin.config import GeocoderOptions, ModelOptions
from tocsin.errors import ConfigError, FeedError, RateLimitError, StoreError, TocsinError
from tocsin.notices.document import SourceDocument
from tocsin.signals.chatter import vocabulary
from tocsin.signals.snapshots import layout
from tocsin.signals.source import Feed, Poll
from tocsin.signals.sources.telegram import login
from tocsin.signals.store import coverage, database
from tocsin.streets import store, words
from tocsin.streets.city import Cities
from tocsin.streets.providers import chain
from tocsin.streets.providers.client import CachingClient
from tocsin.streets.providers.geocoder import Lookup

# JOINED: A check says in a sentence what is well, or raises the error that a user would meet, with its cure.


PATIENCE = 60  # seconds for all checks together

_REACHING = "Check the network and its address"


class Finding(NamedTuple):
    subject: str
    verdict: Literal["ok", "unused", "warning", "fault"]
    detail: str


class Doubt(TocsinError):
    """Tocsin works, but perhaps not as its user thinks."""


class Check(NamedTuple):
    subject: str
    examine: Callable[[], str]

    def finding(self) -> Finding:
        try:
            return Finding(self.subject, "ok", self.examine())
        except Doubt as doubt:
            return Finding(self.subject, "warning", str(doubt))
        except FeedError as error:
            cure = error.cure or ("" if "; " in str(error) else _REACHING)  # the message may end in its own
            return Finding(self.subject, "fault", f"{str(error).rstrip('.')}. {cure}".strip())
        except (TocsinError, OSError) as error:
            return Finding(self.subject, "fault", str(error))


def together(checks: Iterable[Check], patience: float = PATIENCE) -> Iterator[Finding]:
    """In the order given. A check that hangs is left behind, and does not keep the program from ending."""
    found: dict[Check, Finding] = {}

    def run(check: Check) -> None:
        found[check] = Finding(check.subject, "fault", "It failed unexpectedly; report the traceback above")
        found[check] = check.finding()

    threads = {check: threading.Thread(target=run, args=[check], daemon=True) for check in checks}
    deadline = time.monotonic() + patience
    for thread in threads.values():
        thread.start()
    for check, thread in threads.items():
        thread.join(max(0, deadline - time.monotonic()))
        late = Finding(check.subject, "fault", f"No answer in {patience:g} seconds. {_REACHING}")
        yield late if thread.is_alive() else found[check]


# JOINED: Checks of the configuration and of what the data directory holds.


LITTLE_SPACE = 10**9


def configuration(directory: Path) -> str:
    source_options(directory)
    for path in vocabulary.files(directory):
        vocabulary.read(path)
    path = directory / config.CONFIG_FILE
    return f"{path} is understood" if path.exists() else f"There is no {path}, so the defaults hold"


def room(directory: Path) -> str:
    nearest = next(path for path in (directory, *directory.parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise StoreError(f"cannot write in {nearest}; correct its permissions, or choose another --data")
    free = shutil.disk_usage(nearest).free
    if free < LITTLE_SPACE:
        raise Doubt(f"Only {free / 1e6:,.0f} MB are free in {nearest}; make room, or set retention_days")
    if nearest != directory:
        raise Doubt(f"There is no {directory} yet; if your data is elsewhere, name it with --data")
    return f"{directory}, with {free / 1e9:,.0f} GB free"


def files(directory: Path) -> Iterator[Check]:
    if (directory / inventory.SIGNALS).exists() or inventory.SIGNALS in inventory.names(directory):
        yield Check(inventory.SIGNALS, partial(_signals, directory))
    for name in stores.sqlite_files(directory):
        yield Check(name, partial(_whole, directory / name))
    if (path := directory / login.FILE).exists():
        yield Check(path.name, partial(_private, path))
    for name in Cities(directory).names():
        yield Check(f"city {name}", partial(_city, directory, name))


@operation
def read_all(workspace: Workspace, request: None) -> pl.DataFrame:
    workspace.database.read_all()
    return pl.DataFrame({"is_whole": [True]})


def _signals(directory: Path) -> str:
    with access.lock_or_find_server(directory) as server:
        if server:
            with server:
                server.run(read_all, None)
        elif inventory.exists(directory, inventory.SIGNALS):
            database.verify(directory / inventory.SIGNALS)
    return "It is whole"


def _whole(path: Path) -> str:
    sqlite.verify(path)
    return "It is whole"


def _private(path: Path) -> str:
    if path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        raise Doubt(f"Others can read this login; run `chmod 600 {path}`")
    return "Only its owner can read it"


def _city(directory: Path, name: str) -> str:
    store.verify(directory, name)
    with Notices(directory, offline=True) as notices:
        # Reading anything at all opens the streets and both language packs.
        notices.pipeline.preview(name, SourceDocument(id="", text=name))
        return f"Notices are read in {notices.cities.get(name).timezone} time"


# JOINED: Checks of the outside services. Each is asked one real question, and nothing of the answer is kept.


_UNUSED = ("off", "not_configured")
_TROUBLES = {"failing": ConfigError, "rate_limited": Doubt, "stale": Doubt, "partial": Doubt}


class Greeting(Struct):
    greeting: str


def feeds_asked(workspace: Workspace) -> Iterator[Check]:
    states = dict(workspace.health().select("name", "state").rows())
    for source, feed in workspace.feeds:
        if states[feed.name] not in _UNUSED:
            with workspace.database.reading() as db:
                covered = coverage.of_feed(db, feed.name).clear()  # so that there is something to fetch
            poll = partial(_poll, feed, workspace.options[source.name], covered, workspace.directory)
            yield Check(f"feed {feed.name}", poll)


def feeds_as_last_seen(health: pl.DataFrame) -> Iterator[Check]:
    for name, state, detail in health.select("name", "state", "detail").rows():
        if state not in _UNUSED:
            yield Check(f"feed {name}", partial(_as_last_seen, state, detail))


def model(options: ModelOptions) -> Iterator[Check]:
    if not (client := Model.configured(options, sleep=lambda seconds: None)):
        return

    def answers() -> str:
        client.ask("Answer with a greeting of one word.", "Hello.", Greeting)
        return f"{options.name} answers in the form asked for"

    yield Check("model", answers)
    if options.embedding_name:
        yield Check("embeddings", lambda: f"They have {len(client.embed('Hello.') or ())} dimensions")


def geocoders(directory: Path) -> Iterator[Check]:
    for city, options in config.load(directory).geocoders.items():
        for name in options.use:
            yield Check(f"{name} for {city}", partial(_look_up, directory, city, options, name))


def watched(monitor: Monitor, *, asking: bool) -> Iterator[Check]:
    for row in monitor.sources():
        if row["enabled"]:
            yield Check(f"watch {row['name']}", partial(_visit, monitor, row, asking))
    if asking and (location := monitor.catalog()):
        yield Check("catalog", lambda: f"It has {len(monitor.fetcher.catalog(location)):,} entries")


def target_checks(rows: list[dict[str, Any]]) -> Iterator[Check]:
    """A test message would wake somebody, so the last delivery speaks."""
    for row in rows:
        yield Check(f"target {row['name']}", partial(_delivered, row))


def snapshots(directory: Path) -> str:
    storage = open_storage(publishing.destination(directory, None).location)
    version = layout.version_in(storage.read(layout.LATEST))
    return f"The newest in {storage} is {version}" if version else f"Nothing is published in {storage} yet"


def _delivered(row: dict[str, Any]) -> str:
    if row["last_error"]:
        raise FeedError(row["last_error"], cure="Correct it with `tocsin targets edit`, then `targets test`")
    if not (row["zones"] or row["watch"] or row["health"]):
        raise Doubt("Nothing is sent to it; name it in a zone with `tocsin zones edit --target`")
    return "Its last alert arrived" if row["last_sent_at"] else "It has had no alert yet"


def _as_last_seen(state: str, detail: str) -> str:
    if state in _TROUBLES:
        raise _TROUBLES[state](detail)
    return detail or "It is live"


def _poll(feed: Feed, options: object, covered: pl.DataFrame, directory: Path) -> str:
    remarks: list[str] = []
    with Http() as http:
        turn = Poll(http, options, clock.now(), None, covered, directory, remark=remarks.append)
        try:
            # A stream yields while it is still connecting.
            any(remarks or not (feed.is_stream and batch.is_empty) for batch in feed.poll(turn))
        except RateLimitError as error:
            raise Doubt(f"{error}; Tocsin waits, then goes on by itself") from None
    return "It answers"


def _look_up(directory: Path, name: str, options: GeocoderOptions, service: str) -> str:
    city = Cities(directory).get(name)
    with tempfile.TemporaryDirectory(prefix="tocsin-") as empty_cache:
        asker = CachingClient(Path(empty_cache), time.time, time.sleep)
        chain.try_out(
            Lookup(city, words.load_street_words(city.language, directory), options, asker, ()), service
        )
    return "It answers"


def _visit(monitor: Monitor, row: dict[str, Any], asking: bool) -> str:
    if row["type"] == "git" and not shutil.which("git"):
        raise ConfigError("git is not on the PATH; install it")
    if asking:
        return f"It answers. Documents: {monitor.preview(definition_of(row)).total:,}"
    if row["error"]:
        raise FeedError(row["error"])
    return (
        f"It was read. Documents: {row['documents']:,}" if row["scanned_at"] else "It has not been read yet"
    )


_UNTOLD = "Nobody is told of a source that stays broken; run `tocsin targets add NAME URL --health`"


def examine(directory: Path, more: Iterable[Check] = (), *, offline: bool) -> Iterator[Finding]:
    """Each round needs what the one before it checks, so a fault there ends the examination."""
    basics = [
        Check("configuration", partial(configuration, directory)),
        Check("data directory", partial(room, directory)),
    ]
    yield from (findings := list(together(basics)))
    if any(each.verdict == "fault" for each in findings):
        return
    # Reading a large store takes as long as it takes.
    yield from (findings := [check.finding() for check in files(directory)])
    if any(each.verdict == "fault" and not each.subject.startswith("city") for each in findings):
        return
    yield from together(more)
    try:
        # Opening a directory makes it, and a mistyped one would pass the next time.
        with tempfile.TemporaryDirectory(prefix="tocsin-") as empty:
            yield from _in_use(directory if directory.exists() else Path(empty), offline)
    except TocsinError as error:
        yield Finding("store", "fault", str(error))


def _in_use(directory: Path, offline: bool) -> Iterator[Finding]:
    options = config.load(directory)
    is_online = not (offline or options.offline)
    with access.connect(directory) as backend:
        health, held = backend.health(), retention.notice(backend)
        # A running server has just asked, and providers count requests.
        if is_online and isinstance(backend, Workspace):
            asking, checks = True, list(feeds_asked(backend))
        else:
            asking, checks = False, list(feeds_as_last_seen(health))
    records = health.unique("source")["records"].sum()
    yield Finding("store", "ok", f"It opens. Records from the feeds: {records:,}")
    if held:
        yield Finding("retention", "warning", held)

    with Zones(directory) as zones:
        targets = zones.targets.rows()
    with Monitor(directory) as monitor:
        checks += [*watched(monitor, asking=asking), *target_checks(targets)]
        if is_online:
            checks += [*model(options.model), *geocoders(directory)]
            if options.publish.root:
                checks.append(Check("snapshots", partial(snapshots, directory)))
        yield from together(checks)
    for name, detail in health.filter(state="not_configured").select("name", "detail").rows():
        yield Finding(f"feed {name}", "unused", detail)
    if not any(target["health"] for target in targets):
        yield Finding("outage alerts", "unused", _UNTOLD)
