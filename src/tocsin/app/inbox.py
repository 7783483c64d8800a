"""The monitor's changes as a person reads them: each with its diff, and with what it did to the notices."""

from typing import NamedTuple

from tocsin.app.workspace import Workspace
from tocsin.notices import revisions
from tocsin.notices.notice import Notice
from tocsin.watch import diffs
from tocsin.watch.source import Source
from tocsin.watch.store import sources, views
from tocsin.watch.store.views import Row


class Outcome(NamedTuple):
    notice: Notice
    statements: list[revisions.Change]


class ChangeDetail(NamedTuple):
    row: Row
    source: Source | None  # None for a change of the catalog
    blocks: list[diffs.Block] | None  # None if the text was not kept
    notices: list[Outcome]


class Inbox:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._monitor = workspace, workspace.monitor
        self._database = self._monitor.database

    def counts(self, source: str = "") -> dict[str, int]:
        with self._database.reading() as db:
            return views.change_counts(db, source)

    def match_counts(self) -> dict[str, int]:
        with self._database.reading() as db:
            return views.match_counts(db)

    def entry_name(self, id: str) -> str:
        with self._database.reading() as db:
            return views.entry_name(db, id)

    def newest(self, status: str, source: str, limit: int, offset: int) -> list[ChangeDetail]:
        with self._database.reading() as db:
            ids = views.change_ids(db, status, source, limit, offset)
        return [self.told(id) for id in ids]

    def told(self, id: int) -> ChangeDetail:
        with self._database.reading() as db:
            row = views.change(db, id)
            source = sources.of_document(db, row["source_document_id"]) if row["source_document_id"] else None
        is_edit = row["event_type"].startswith("source_")
        if not is_edit and row["event_type"] != "opensist_program_changed":
            return ChangeDetail(row, source, [], [])
        sides = diffs.sides(self._database, self._monitor.fetcher, row)
        notices = self._outcomes(row, source) if source and source.city else []
        return ChangeDetail(row, source, diffs.compare(*sides) if sides else None, notices)

    def acknowledge_through(self, last: int, source: str) -> None:
        with self._database.reading() as db:
            ids = [id for id in views.change_ids(db, "pending", source) if id <= last]
        self._monitor.mark(ids, "acknowledged")

    def _outcomes(self, row: Row, source: Source) -> list[Outcome]:
        """A revision belongs to the last edit before it. The notices that were revised come first."""
        with self._database.reading() as db:
            until = views.next_edit_at(db, row) or float("inf")
        outcomes = []
        for notice in self._workspace.notices.of_document(
            source.city, source.name, str(row["source_document_id"])
        ):
            own = (r for r in notice.revisions if row["created_at"].timestamp() <= r.at.timestamp() < until)
            outcomes.append(Outcome(notice, [each for revision in own for each in revision.changes]))
        return sorted(outcomes, key=lambda outcome: not outcome.statements)
