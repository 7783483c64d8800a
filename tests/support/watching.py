"""A monitor, with what each of its runs raised."""

from tests.support.repository import Repository
from tocsin.app.watch import Monitor
from tocsin.notices.listings import NoticeFilter


class Watching(Monitor):
    new_repository = Repository

    def repository(self, folder, files, name="docs", **fields):
        repository = self.new_repository(folder / f"{name} 100% #1")
        repository.commit(files)
        self.add({"name": name, "url": str(repository.folder), **fields})
        return repository

    def news(self, errors=0):
        """Runs, and gives the type and the path (or the program) of each new change."""
        before = len(self.changes())
        run = self.run()
        raised = self.changes()[before:]
        assert (len(run.errors), run.events_created) == (errors, len(raised)), run.errors
        return [(row["event_type"], row["source_path"] or row["matched_program_id"]) for row in raised]


def about(notices, word):
    """Return the one notice whose text has this word."""
    (notice,) = (notice for notice in notices.find(NoticeFilter()) if word in notice.part.text)
    return notice
