"""What the Watch pages show: each change with its diff, and with what it did to the notices."""

from typing import NamedTuple

from tocsin.app.workspace import Workspace
from tocsin.notices import revisions
from tocsin.notices.notice import Notice
from tocsin.watch import diffs
from tocsin.watch.source import WatchedSource
from tocsin.watch.store import sources, views
from tocsin.watch.store.views import Row


class NoticeChanges(NamedTuple):
    """A notice of a changed document, and what that change did to it."""

    notice: Notice
    statements: list[revisions.Change]


class ChangeDetail(NamedTuple):
    """A change as its card shows it."""

    row: Row
    source: WatchedSource | None  # None for a change of the catalog
    blocks: list[diffs.Block] | None  # None if the text was not kept
    notices: list[NoticeChanges]


class Inbox:
    """The monitor's changes and matches, for the operator to work through."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._monitor = workspace, workspace.monitor
        self._database = self._monitor.database

    def counts(self, source: str = "") -> dict[str, int]:
        """Return the number of changes by status, of one source or of all."""
        with self._database.reading() as db:
            return views.change_counts(db, source)

    def match_counts(self) -> dict[str, int]:
        """Return the number of documents by the status of their match."""
        with self._database.reading() as db:
            return views.match_counts(db)

    def entry_name(self, id: str) -> str:
        """Return the name and the owner of a catalog's entry."""
        with self._database.reading() as db:
            return views.entry_name(db, id)

    def notice_counts(self) -> dict[str, int]:
        """Return the number of current notices of each source that has a city."""
        names = [row["name"] for row in self._monitor.sources() if row["city"]]
        return {name: len(self._workspace.notices.of_source(name)) for name in names}

    def newest(self, status: str, source: str, limit: int, offset: int) -> list[ChangeDetail]:
        """Return one page of the changes that have a status, newest first."""
        with self._database.reading() as db:
            ids = views.change_ids(db, status, source, limit, offset)
        return [self.change(id) for id in ids]

    def change(self, id: int) -> ChangeDetail:
        with self._database.reading() as db:
            row = views.change(db, id)
            source = sources.of_document(db, row["source_document_id"]) if row["source_document_id"] else None
        is_edit = row["event_type"].startswith("source_")
        if not is_edit and row["event_type"] != "opensist_program_changed":
            return ChangeDetail(row, source, [], [])
        texts = self._monitor.texts(id)
        notices = self._notice_changes(row, source) if source and source.city else []
        return ChangeDetail(row, source, diffs.compare(*texts) if texts else None, notices)

    def acknowledge_through(self, last: int, source: str) -> None:
        """Acknowledge the pending changes up to an id, so that later ones stay pending."""
        with self._database.reading() as db:
            ids = [id for id in views.change_ids(db, "pending", source) if id <= last]
        self._monitor.mark(ids, "acknowledged")

    def _notice_changes(self, row: Row, source: WatchedSource) -> list[NoticeChanges]:
        """Return a document's notices, revised ones first. A revision belongs to the last edit before it."""
        with self._database.reading() as db:
            until = views.next_edit_at(db, row) or float("inf")
        found = []
        document = source.city, source.name, str(row["source_document_id"])
        for notice in self._workspace.notices.of_document(*document):
            own = (r for r in notice.revisions if row["created_at"].timestamp() <= r.at.timestamp() < until)
            found.append(NoticeChanges(notice, [each for revision in own for each in revision.changes]))
        return sorted(found, key=lambda each: not each.statements)
