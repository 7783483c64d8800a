"""Scans one source, and stores each document in one transaction with the changes that it raises."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from tocsin._core.clock import DAY
from tocsin._core.sqlite import Connection, Database
from tocsin.watch import changes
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
    NoticeSummary,
    StoredText,
    Unchanged,
)
from tocsin.watch.store import documents, log, matches, sources
from tocsin.watch.store.documents import Body

_DOCUMENTS_AT_ONCE = 200


class _Update(NamedTuple):
    """What is to be written for one document."""

    document: Document
    change: changes.Change | None
    content: Content | None = None
    match: Match | None = None
    has_moved: bool = False
    held: Held | None = None
    keeps_hold: bool = False  # any other update ends the document's hold


class Scan:
    """One source's part of a run. Afterwards `seen`, `fault` and `warning` tell how it went."""

    def __init__(
        self,
        database: Database,
        fetcher: Fetcher,
        matcher: Matcher | None,
        open_notices: Callable[[], NoticeReader],
        watched: sources.StoredSource,
        now: int,
    ) -> None:
        self.seen = 0  # accepted documents
        self.fault = ""  # an error that fails the run
        self.warning: str | None = None  # an error that only the source shows
        self._open_notices = open_notices
        self._failures: list[Failed] = []
        self._needs_recheck = False
        self._faults: list[str] = []  # of the source as a whole
        self._database, self._fetcher, self._now = database, fetcher, now
        self._id, self._source = watched.id, watched.source
        self._matcher = None if self._source.city else matcher
        self._commit: str | None = None
        self._updates: list[_Update] = []
        self._is_whole = True  # nothing is left for a later run, so the listing's version may be stored
        self._has_new_notice = False

    def run(self) -> None:
        """Read the source, and store what has changed. Raise a TocsinError if it cannot be read at all."""
        with self._database.writing() as db:
            version, signature = sources.begin_scan(db, self._id, self._source)
            stored, summarise = documents.known(db, self._id), self._summarise if self._source.city else None
            known = Known(stored, version, signature, self._stored_text, summarise, self._is_over)
            for document in documents.with_other_license(db, self._id, self._source.license_label):
                outcome = changes.on_new_license(document, self._source.license_label)
                self._store(db, _Update(*outcome, keeps_hold=True))
        listing = self._fetcher.listing(self._source, known)
        self._commit = listing.commit or None
        try:
            self._apply(listing, known)
        finally:
            self._flush()
        with self._database.writing() as db:
            sources.update(
                db,
                self._id,
                listing_version=listing.version if self._is_whole else "",
                listing_look=listing.list_signature or signature,
                needs_second_look=self._needs_recheck,
            )
        faults = listing.fault, *self._faults, self._held_message() or self.fault
        self.fault = "; ".join(filter(None, faults))

    def confirm(self, held: Sequence[documents.Hold]) -> None:
        """Store what was held: each removal, and each text that took another's place."""
        for _, path, _, replacement, _ in held:
            content = parse_content(replacement, self._source) if replacement else None
            if isinstance(content, Content):
                self._apply_content(
                    content, self._document(content.entry.origin) if content.entry.origin else None
                )
            else:
                self._queue(_Update(*changes.on_removal(self._document(path), self._now)))
        self._flush()
        self.refresh_error()

    def refresh_error(self) -> None:
        """Bring the source's error up to date after the operator has confirmed or dismissed a hold."""
        with self._database.reading() as db:
            unreadable = [
                Failed(path, seen.error) for path, seen in documents.known(db, self._id).items() if seen.error
            ]
        error = self._held_message() or (_failure_message(unreadable) if unreadable else None)
        with self._database.writing() as db:
            sources.update(db, self._id, error=error)

    def _apply(self, listing: Listing, known: Known) -> None:
        """Store each entry as it comes, and then the moves and removals that the whole listing shows."""
        listed: dict[str, Entry | None] = {}  # None for a fetched entry, so that its body is freed
        arrived: list[Content] = []
        moved: set[str] = set()
        for entry in listing.entries:
            if entry.path in listed:  # a feed may repeat an entry
                continue
            listed[entry.path] = None if isinstance(entry, Fetched) else entry
            read = parse_content(entry, self._source) if isinstance(entry, Fetched) else entry
            if isinstance(read, Failed):
                self._apply_failure(read)
            elif isinstance(read, Unchanged) and (was := known.documents.get(read.path)):
                if was.is_held or (read.version and (was.error or was.version != read.version)):
                    outcome = changes.on_unchanged(self._document(read.path), read.version or was.version)
                    self._queue(_Update(*outcome))
            elif isinstance(read, Moved):
                old = self._document(read.origin)
                outcome = changes.on_move(old, self._key(read.path), read, self._now)
                self._queue(_Update(*outcome, has_moved=read.origin != read.path))
                moved.add(read.origin)
                self.seen += old.is_announced
            elif isinstance(read, Content):
                if origin := read.entry.origin:
                    self._apply_content(read, self._document(origin))
                    moved.add(origin)
                # Whether a new document moved here is known only when the listing has ended.
                elif listing.is_complete and known.documents and entry.path not in known.documents:
                    arrived.append(read)
                else:
                    self._note_if_new_notice(read, known)
                    self._apply_content(read)
        if not listed and listing.version and listing.version == known.version and not listing.is_complete:
            self._apply_unchanged()
        else:
            self._apply_removals(listed, arrived, moved, known, listing.is_complete)
            if self._source.type == "git" and not listed:
                self._is_whole = False
                self._faults.append("it has no markdown files; check its roots and branch")
        self._report_failures(listed, known)

    def _apply_removals(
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
            self._apply_content(content, None if origin is None else gone.pop(origin))
        # A page may return under an unchanged list.
        self._is_whole &= not (deferred or taken_down or missing or held)

        if deferred - stored:  # a new document that is still unread may be one of these, moved
            gone = {path: each for path, each in gone.items() if path in taken_down and not is_complete}
        gone = {path: each for path, each in gone.items() if not known.documents[path].is_dismissed}
        checked = (stored - deferred if is_complete else (stored & listed.keys()) - deferred) | moved
        is_held = self._must_hold(gone, held, checked, known, is_emptied=is_complete and not listed)
        for path, document in gone.items():
            if is_held and document.is_announced:
                self._hold(Held(path, changes.VANISHED))
            elif isinstance(entry := listed.get(path), Missing):
                self._queue(_Update(*changes.on_unchanged(document, entry.version)))
                self._needs_recheck = True
            else:
                self._queue(_Update(*changes.on_removal(document, self._now)))
        for entry in listed.values():
            if isinstance(entry, Held):
                self._hold(entry)
        self._flush()
        with self._database.writing() as db:
            self.seen += documents.touch(db, map(self._key, unchanged), self._now)

    def _must_hold(
        self, gone: dict[str, Document], held: set[str], checked: set[str], known: Known, *, is_emptied: bool
    ) -> bool:
        """Tell whether the documents that are gone must wait for the operator.

        Held documents stay held until some of them are back. Notices that are over may go without a question.
        """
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
        return changes.is_mass_removal(len(vanished | held), len(vanished | others) + self._has_new_notice)

    def _note_if_new_notice(self, content: Content, known: Known) -> None:
        """Count a new notice as a sign that the list works, even if its only other two have gone."""
        is_new = bool(known.documents) and content.entry.path not in known.documents
        if is_new and known.summarise and not self._has_new_notice:
            self._has_new_notice = bool(known.summarise(content.text, self._now).places)

    def _apply_unchanged(self) -> None:
        with self._database.writing() as db:
            self.seen = documents.count_accepted(db, self._id)
            if self._source.type == "git":  # a list's version says nothing of the pages it links to
                documents.touch_all(db, self._id, self._now)

    def _hold(self, held: Held) -> None:
        self._is_whole = False
        document = self._document(held.path)
        if held.is_fault:
            self._failures.append(failure := Failed(held.path, held.reason))
            document, _ = changes.on_failure(document, failure, self._now)
        self._queue(_Update(document, None, held=held))

    def _held_message(self) -> str:
        with self._database.reading() as db:
            waiting = [each for each in documents.holds_of(db, self._id) if not each.is_dismissed]
        if not waiting:
            return ""
        return changes.held_message(self._source.name, len(waiting), waiting[0].path, waiting[0].reason)

    def _report_failures(self, listed: dict[str, Entry | None], known: Known) -> None:
        """Report the unreadable documents: as a fault if one was readable before or none can be read."""
        if not self._failures:
            return
        self.warning = _failure_message(self._failures)
        tried = sum(not isinstance(entry, Deferred) for entry in listed.values())
        seen = (known.documents.get(each.path) for each in self._failures)
        is_serious = len(self._failures) == tried or any(each and each.has_content for each in seen)
        if is_serious and self._source.type != "git":
            self.fault = self.warning

    def _stored_text(self, path: str) -> StoredText | None:
        document = self._document(path)
        with self._database.reading() as db:
            _, body = documents.get_revision(db, document.id or 0, document.content_hash)
        if body:
            return StoredText(*body)
        return StoredText(document.text_preview, is_whole=False) if document.text_preview else None

    def _summarise(self, text: str, published: int) -> NoticeSummary:
        return self._open_notices().summarise(self._source.city, text, published)

    def _is_over(self, path: str) -> bool:
        source = self._source
        return bool(source.city) and self._open_notices().is_over(source, self._document(path).id or 0)

    def _origins(self, left: Sequence[Document], arrived: Sequence[Content]) -> dict[str, str]:
        """Return the old path of each new document that is one of those which left."""
        accepted = {each.entry.path: each for each in arrived if each.is_accepted}
        hashes = {path: content.hash for path, content in accepted.items()}
        origins = changes.exact_moves({each.source_path: each.content_hash for each in left}, hashes)
        texts = {path: content.text for path, content in accepted.items() if path not in origins}
        if not texts or self._source.type != "git":  # two similar notices are still two notices
            return origins
        moved = set(origins.values())
        left = [each for each in left if each.source_path not in moved]
        with self._database.reading() as db:
            stored = [documents.get_revision(db, each.id or 0, each.content_hash) for each in left]
        bodies = zip(left, self._fetcher.bodies(self._source, stored), strict=True)
        return origins | changes.edited_moves(
            {each.source_path: body.text for each, body in bodies if body}, texts
        )

    def _apply_content(self, content: Content, origin: Document | None = None) -> None:
        path, today = content.entry.path, []
        old = (
            replace(origin, source_key=self._key(path), source_path=path) if origin else self._document(path)
        )
        if old.id and self._source.type != "git":
            with self._database.reading() as db:
                today = log.recent_edits(db, old.id, self._now - DAY)
        old = replace(old, source_commit=self._commit, license_label=self._source.license_label)
        new, change = changes.on_read(old, content, today, self._now)
        needs_match = new.is_announced and (change or (new.title != old.title and not origin))
        match = new.match(self._matcher) if needs_match and self._matcher else None
        self.seen += content.is_accepted
        self._queue(_Update(new, change, content if content.is_accepted else None, match, origin is not None))

    def _apply_failure(self, entry: Failed) -> None:
        self._is_whole &= bool(entry.version)
        old = self._document(entry.path)
        if not old.deleted_at or entry.version:  # the list may go on linking to a page that was taken down
            self._failures.append(entry)
        self._queue(_Update(*changes.on_failure(old, entry, self._now), keeps_hold=True))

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

    def _queue(self, update: _Update) -> None:
        self._updates.append(update)
        if len(self._updates) == _DOCUMENTS_AT_ONCE:
            self._flush()

    def _flush(self) -> None:
        updates, self._updates = self._updates, []
        with self._database.writing() as db:
            # If the scan ended early, the last listing's version would describe what is no longer stored.
            if updates:
                sources.update(db, self._id, listing_version="")
            for update in updates:
                self._store(db, update)

    def _store(self, db: Connection, update: _Update) -> None:
        document, change, content, match, has_moved, held, keeps_hold = update
        if has_moved:
            documents.release_key(db, document.source_key, self._now)
        id, rematch = documents.save(db, document), None
        if held:
            documents.put_hold(db, id, held, self._now)
        elif not keeps_hold:
            documents.release_hold(db, id)
        if content:
            body = Body(content.text, content.entry.extra) if self._source.keeps_revisions else None
            documents.put_revision(db, id, content.hash, document.blob_sha if self._commit else None, body)
        if match and self._matcher:
            rematch = matches.save(db, id, match, self._matcher.fingerprint, self._now)
        elif content and change:
            matches.outdate(db, id)
        for each in filter(None, (change, rematch)):
            log.add(db, each, document.source_key, id, self._now)


def _failure_message(failures: Sequence[Failed]) -> str:
    others = f" and {len(failures) - 1:,} more" * (len(failures) > 1)
    return f"{failures[0].path!r}{others} could not be read: {failures[0].error}"
