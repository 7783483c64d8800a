"""One source's part of a run. Each document is stored in one transaction with the changes that it raises."""

import re
import shlex
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from tocsin._core.clock import DAY
from tocsin._core.sqlite import Connection, Database
from tocsin.watch import cataloguing, changes, moves
from tocsin.watch.catalog.matcher import Matcher
from tocsin.watch.catalog.records import Match
from tocsin.watch.document import Content, Document, parse_content
from tocsin.watch.fetcher import Fetcher
from tocsin.watch.listing import (
    Deferred,
    Entry,
    Failed,
    Fetched,
    Gone,
    Held,
    Known,
    Listing,
    Missing,
    Moved,
    NoticeReader,
    Stored,
    Unchanged,
)
from tocsin.watch.store import documents, holds, log, matches, sources
from tocsin.watch.store.documents import Body

# JOINED: When removals are too many to be believed, and how the operator is asked about them.


VANISHED = "it vanished together with much of its source"


def is_mass_removal(vanished: int, total: int) -> bool:
    """Tell whether so many documents vanishing at once is more likely a fault than the publisher's will."""
    is_all, is_half = vanished == total >= 2, vanished >= max(3, total / 2)
    return is_all or is_half or vanished >= max(10, total / 4)


def held_message(source: str, count: int, path: str, reason: str) -> str:
    """Give the line that tells the operator of a source's held documents, by the first of them."""
    which = f"{count:,} documents, such as {path!r}" if count > 1 else repr(path)
    name = shlex.quote(source)
    return (
        f"held until you answer: {which} ({reason}); "
        f"if the publisher meant it, `tocsin watch confirm {name}`, else `tocsin watch dismiss {name}`"
    )


def without_held_message(error: str) -> str:
    """Give the rest of a source's fault, for a page that asks the question itself."""
    return re.sub(r"(?s)(^|; )held until you answer: .*", "", error)


_DOCUMENTS_AT_ONCE = 200


class _Step(NamedTuple):
    document: Document
    change: changes.Change | None
    content: Content | None = None
    match: Match | None = None
    has_moved: bool = False
    held: Held | None = None
    keeps_hold: bool = False  # any other step settles what the operator was asked about


class Scan:
    def __init__(
        self,
        database: Database,
        fetcher: Fetcher,
        matcher: Matcher | None,
        notices: NoticeReader,
        watched: sources.Watched,
        now: int,
    ) -> None:
        self.seen = 0
        self.fault = ""  # it fails the run
        self.warning: str | None = None  # only the source shows it
        self._notices = notices
        self._failures: list[Failed] = []
        self._needs_second_look = False
        self._faults: list[str] = []  # of the source as a whole
        self._database, self._fetcher, self._now = database, fetcher, now
        self._id, self._source = watched.id, watched.source
        self._matcher = None if self._source.city else matcher
        self._commit: str | None = None
        self._steps: list[_Step] = []
        self._is_whole = True
        self._has_new_notice = False

    def run(self) -> None:
        with self._database.writing() as db:
            version = sources.begin_scan(db, self._id, self._source)
            known = Known(
                documents.known(db, self._id),
                version,
                sources.look(db, self._id),
                self._stored,
                partial(self._notices.gist, self._source.city) if self._source.city else None,
                self._is_over,
            )
            for document in documents.mislabelled(db, self._id, self._source.license_label):
                self._store(
                    db, _Step(*changes.relabelled(document, self._source.license_label), keeps_hold=True)
                )
        listing = self._fetcher.listing(self._source, known)
        self._commit = listing.commit or None
        try:
            self._take(listing, known)
        finally:
            self._flush()
        with self._database.writing() as db:
            sources.set_listing_version(db, self._id, listing.version if self._is_whole else "")
            sources.note_listing(db, self._id, listing.look or known.look, self._needs_second_look)
        faults = listing.fault, *self._faults, self._question() or self.fault
        self.fault = "; ".join(filter(None, faults))

    def confirm(self, held: Sequence[holds.Hold]) -> None:
        """Store what was held: each removal, and each text that took another's place."""
        for _, path, _, replacement, _ in held:
            content = parse_content(replacement, self._source) if replacement else None
            if isinstance(content, Content):
                self._read(content, self._document(content.entry.origin) if content.entry.origin else None)
            else:
                self._queue(_Step(*changes.removed(self._document(path), self._now)))
        self._flush()
        self.conclude()

    def conclude(self) -> None:
        """Bring the source's fault up to date after the operator's answer. The next scan finds any other."""
        with self._database.reading() as db:
            unreadable = [
                Failed(path, seen.error) for path, seen in documents.known(db, self._id).items() if seen.error
            ]
        error = self._question() or (_unread(unreadable) if unreadable else None)
        with self._database.writing() as db:
            sources.set_error(db, self._id, error)

    def _take(self, listing: Listing, known: Known) -> None:
        listed: dict[str, Entry | None] = {}  # a fetched body is let go at once
        arrived: list[Content] = []
        moved: set[str] = set()
        for entry in listing.entries:
            if entry.path in listed:  # a feed may repeat an entry
                continue
            listed[entry.path] = None if isinstance(entry, Fetched) else entry
            read = parse_content(entry, self._source) if isinstance(entry, Fetched) else entry
            if isinstance(read, Failed):
                self._fail(read)
            elif isinstance(read, Unchanged) and (was := known.documents.get(read.path)):
                if was.is_held or (read.version and (was.error or was.version != read.version)):
                    self._queue(
                        _Step(*changes.confirmed(self._document(read.path), read.version or was.version))
                    )
            elif isinstance(read, Moved):
                old = self._document(read.origin)
                outcome = changes.moved(old, self._key(read.path), read, self._now)
                self._queue(_Step(*outcome, has_moved=read.origin != read.path))
                moved.add(read.origin)
                self.seen += old.is_announced
            elif isinstance(read, Content):
                if origin := read.entry.origin:
                    self._read(read, self._document(origin))
                    moved.add(origin)
                # Whether a newcomer moved here is known only when the listing has ended.
                elif listing.is_complete and known.documents and entry.path not in known.documents:
                    arrived.append(read)
                else:
                    self._note_if_new_notice(read, known)
                    self._read(read)
        if not listed and listing.version and listing.version == known.version and not listing.is_complete:
            self._take_unchanged()
        else:
            self._settle(listed, arrived, moved, known, listing.is_complete)
            if self._source.type == "git" and not listed:
                self._is_whole = False
                self._faults.append("it has no markdown files; check its roots and branch")
        self._report_failures(listed, known)

    def _settle(
        self,
        listed: dict[str, Entry | None],
        arrived: Sequence[Content],
        moved: set[str],
        known: Known,
        is_complete: bool,
    ) -> None:
        """Store the moves and the removals, or hold the removals if they are too many."""
        unchanged, deferred, taken_down, missing, held = (
            {path for path, entry in listed.items() if isinstance(entry, kind)}
            for kind in (Unchanged, Deferred, Gone, Missing, Held)
        )
        stored = known.documents.keys()
        absent = stored - listed.keys() - moved if is_complete else set()
        gone = {path: self._document(path) for path in sorted(absent | ((taken_down | missing) & stored))}
        origins = self._origins([each for each in gone.values() if each.is_announced], arrived)
        for content in arrived:
            origin = origins.get(content.entry.path)
            self._read(content, None if origin is None else gone.pop(origin))
        # A page may return under an unchanged list.
        self._is_whole &= not (deferred or taken_down or missing or held)

        if deferred - stored:  # a newcomer that has not been read yet may turn out to be one of these
            gone = {path: each for path, each in gone.items() if path in taken_down and not is_complete}
        gone = {path: each for path, each in gone.items() if not known.documents[path].is_dismissed}
        checked = (stored - deferred if is_complete else (stored & listed.keys()) - deferred) | moved
        is_held = self._is_too_much(gone, held, checked, known, is_emptied=is_complete and not listed)
        for path, document in gone.items():
            if is_held and document.is_announced:
                self._hold(Held(path, VANISHED))
            elif isinstance(entry := listed.get(path), Missing):
                self._queue(_Step(*changes.confirmed(document, entry.version)))
                self._needs_second_look = True
            else:
                self._queue(_Step(*changes.removed(document, self._now)))
        for entry in listed.values():
            if isinstance(entry, Held):
                self._hold(entry)
        self._flush()
        with self._database.writing() as db:
            self.seen += documents.touch(db, map(self._key, unchanged), self._now)

    def _is_too_much(
        self, gone: dict[str, Document], held: set[str], checked: set[str], known: Known, *, is_emptied: bool
    ) -> bool:
        """What was held stays so until some of it is back. A notice that is over is nobody's loss."""
        vanished = {path for path, each in gone.items() if each.is_announced}
        current = {path for path in vanished if not self._is_over(path)}
        if not current:
            return False
        seen = known.documents
        waiting = {path for path in checked if seen[path].is_held and not seen[path].is_dismissed}
        if is_emptied or (waiting & current and waiting <= vanished | held):
            return True
        others = {
            path for path in checked - vanished if seen[path].has_content and not seen[path].is_dismissed
        }
        if self._source.type == "json":  # such a list drops its items as they end
            vanished = current
        return is_mass_removal(len(vanished | held), len(vanished | others) + self._has_new_notice)

    def _note_if_new_notice(self, content: Content, known: Known) -> None:
        """A list that brings a new notice is at work, even if the two that it had have gone."""
        is_new = bool(known.documents) and content.entry.path not in known.documents
        if is_new and known.gist and not self._has_new_notice:
            self._has_new_notice = bool(known.gist(content.text, self._now).places)

    def _take_unchanged(self) -> None:
        with self._database.writing() as db:
            self.seen = documents.count_accepted(db, self._id)
            if self._source.type == "git":  # a list's version says nothing of the pages it links to
                documents.touch_all(db, self._id, self._now)

    def _hold(self, held: Held) -> None:
        self._is_whole = False
        document = self._document(held.path)
        if held.is_fault:
            self._failures.append(failure := Failed(held.path, held.reason))
            document, _ = changes.failed(document, failure, self._now)
        self._queue(_Step(document, None, held=held))

    def _question(self) -> str:
        with self._database.reading() as db:
            waiting = [each for each in holds.of_source(db, self._id) if not each.is_dismissed]
        return (
            held_message(self._source.name, len(waiting), waiting[0].path, waiting[0].reason)
            if waiting
            else ""
        )

    def _report_failures(self, listed: dict[str, Entry | None], known: Known) -> None:
        """A file or an attachment that has never been readable is only a warning, if the rest is read."""
        if not self._failures:
            return
        self.warning = _unread(self._failures)
        tried = sum(not isinstance(entry, Deferred) for entry in listed.values())
        seen = (known.documents.get(each.path) for each in self._failures)
        is_serious = len(self._failures) == tried or any(each and each.has_content for each in seen)
        if is_serious and self._source.type != "git":
            self.fault = self.warning

    def _stored(self, path: str) -> Stored | None:
        document = self._document(path)
        with self._database.reading() as db:
            _, body = documents.get_revision(db, document.id or 0, document.content_hash)
        if body:
            return Stored(*body)
        return Stored(document.text_preview, is_whole=False) if document.text_preview else None

    def _is_over(self, path: str) -> bool:
        return bool(self._source.city) and self._notices.is_over(self._source, self._document(path).id or 0)

    def _origins(self, left: Sequence[Document], arrived: Sequence[Content]) -> dict[str, str]:
        accepted = {each.entry.path: each for each in arrived if each.is_accepted}
        hashes = {path: content.hash for path, content in accepted.items()}
        origins = moves.exact({each.source_path: each.content_hash for each in left}, hashes)
        texts = {path: content.text for path, content in accepted.items() if path not in origins}
        if not texts or self._source.type != "git":  # two notices can be alike and yet be two
            return origins
        moved = set(origins.values())
        left = [each for each in left if each.source_path not in moved]
        with self._database.reading() as db:
            stored = [documents.get_revision(db, each.id or 0, each.content_hash) for each in left]
        bodies = zip(left, self._fetcher.bodies(self._source, stored), strict=True)
        return origins | moves.edited({each.source_path: body.text for each, body in bodies if body}, texts)

    def _read(self, content: Content, origin: Document | None = None) -> None:
        path, today = content.entry.path, []
        old = (
            replace(origin, source_key=self._key(path), source_path=path) if origin else self._document(path)
        )
        if old.id and self._source.type != "git":
            with self._database.reading() as db:
                today = log.flips(db, old.id, self._now - DAY)
        old = replace(old, source_commit=self._commit, license_label=self._source.license_label)
        new, change = changes.read(old, content, today, self._now)
        is_news = new.is_announced and (change or (new.title != old.title and not origin))
        match = cataloguing.match_of(new, self._matcher) if is_news and self._matcher else None
        self.seen += content.is_accepted
        self._queue(_Step(new, change, content if content.is_accepted else None, match, origin is not None))

    def _fail(self, entry: Failed) -> None:
        self._is_whole &= bool(entry.version)
        old = self._document(entry.path)
        if not old.deleted_at or entry.version:  # the list may go on linking to a page that was taken down
            self._failures.append(entry)
        self._queue(_Step(*changes.failed(old, entry, self._now), keeps_hold=True))

    def _document(self, path: str) -> Document:
        with self._database.reading() as db:
            return documents.find(db, self._key(path)) or Document(
                source_id=self._id,
                source_key=self._key(path),
                source_path=path,
                license_label=self._source.license_label,
                first_seen_at=self._now,
                last_seen_at=self._now,
            )

    def _key(self, path: str) -> str:
        return f"{self._source.name}:{path}"

    def _queue(self, step: _Step) -> None:
        self._steps.append(step)
        if len(self._steps) == _DOCUMENTS_AT_ONCE:
            self._flush()

    def _flush(self) -> None:
        steps, self._steps = self._steps, []
        with self._database.writing() as db:
            # Should the scan end early, the last listing's version would vouch for what is no longer stored.
            if steps:
                sources.set_listing_version(db, self._id, "")
            for step in steps:
                self._store(db, step)

    def _store(self, db: Connection, step: _Step) -> None:
        document, change, content, match, has_moved, held, keeps_hold = step
        if has_moved:
            documents.vacate(db, document.source_key, self._now)
        id, rematch = documents.save(db, document), None
        if held:
            holds.put(db, id, held, self._now)
        elif not keeps_hold:
            holds.release(db, [id])
        if content:
            body = Body(content.text, content.entry.extra) if self._source.keeps_revisions else None
            documents.put_revision(db, id, content.hash, document.blob_sha if self._commit else None, body)
        if match and self._matcher:
            rematch = cataloguing.store_match(db, id, match, self._matcher, self._now)
        elif content and change:
            matches.outdate(db, id)
        for each in filter(None, (change, rematch)):
            log.add(db, each, document.source_key, id, self._now)


def _unread(failures: Sequence[Failed]) -> str:
    others = f" and {len(failures) - 1:,} more" * (len(failures) > 1)
    return f"{failures[0].path!r}{others} could not be read: {failures[0].error}"
