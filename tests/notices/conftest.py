import json
import shutil
from contextlib import ExitStack
from datetime import datetime

import pytest

from tests.support import town
from tocsin.app.notices import Notices
from tocsin.documents import Document
from tocsin.notices import corrections
from tocsin.notices.intake import files
from tocsin.notices.listings import NoticeFilter
from tocsin.notices.notice import SourceDocument

# The town keeps Toronto's time. This is a Monday.
PUBLISHED = datetime.fromisoformat("2025-03-03T07:00-05:00")


class Millbrook:
    """The notices of the invented town, with shorthand for adding and listing them."""

    def __init__(self, notices):
        self.app, self.pipeline = notices, notices.pipeline

    def add(self, text, id=None, **fields):
        document = SourceDocument(**{"id": id or text, "text": text, "published": PUBLISHED} | fields)
        (made,) = self.pipeline.work(self.pipeline.accept("town", [document]))
        return made

    def one(self, text, id=None, **fields):
        (notice,) = self.add(text, id, **fields)
        return notice

    def paste(self, text, *, revises=None, dry_run=False, pasted=True, published=PUBLISHED, **row):
        """Adds a text as a person does, and gives what became of its notices."""
        data = json.dumps(row | {"text": text}) if row else text
        taken = files.read(
            Document("pasted", data.encode()), self.app.cities.get("town"), published=published
        )
        (added,) = self.app.add("town", taken.documents, revises=revises, pasted=pasted, dry_run=dry_run)
        return added

    def correct(self, notice, **fields):
        return self.app.correct(notice.id, corrections.parse(fields))

    def timetable(self):
        """What is on the map: each place's first word, with its days and hours."""
        return sorted(
            f"{shape.label.split()[0]} {when.start:%d %H}-{f'{when.end:%d %H}' if when.end else ''}"
            for incident in self.incidents()
            if incident.status == "active"
            for shape in incident.shapes
            for when in shape.periods
        )

    def notices(self, **options):
        return list(self.app.find(NoticeFilter(), **options))

    def incidents(self, **chosen):
        return list(self.app.incidents(NoticeFilter(**chosen)))


@pytest.fixture(scope="session")
def empty_millbrook(tmp_path_factory):
    """A data directory with the town and an empty store, which is quicker to copy than to make."""
    town.add(directory := tmp_path_factory.mktemp("millbrook"))
    with Notices(directory):
        return directory


@pytest.fixture
def open_millbrook(tmp_path, clock, empty_millbrook):
    shutil.copytree(empty_millbrook, tmp_path, dirs_exist_ok=True)
    with ExitStack() as opened:

        def open_one(config=""):
            (tmp_path / "tocsin.toml").write_text(config)
            return Millbrook(opened.enter_context(Notices(tmp_path, clock)))

        yield open_one


@pytest.fixture
def millbrook(open_millbrook):
    return open_millbrook()
