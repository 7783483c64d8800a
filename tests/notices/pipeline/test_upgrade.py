"""Format 1 gave every open end seven days."""

import zipfile
from pathlib import Path

from tests.released.make import NOTICES
from tocsin._core.clock import to_epoch
from tocsin.app.notices import Notices
from tocsin.notices.listings import Moment, NoticeFilter, notice_row
from tocsin.notices.notice import SourceDocument


def test_stored_open_ends_become_null_and_only_stated_ones_last(tmp_path):
    with zipfile.ZipFile(Path(__file__).parents[2] / "released/format-1/data.zip") as packed:
        packed.extract("state.sqlite", tmp_path)
        packed.extractall(tmp_path, [name for name in packed.namelist() if name.startswith("cities/")])
    with Notices(tmp_path, lambda: to_epoch("2035-01-01")) as notices:
        stored = {each.document_id: each for each in notices.find(NoticeFilter())}
        assert [each.document_id for each in notices.find(NoticeFilter(moment=Moment.NOW))] == ["open"]
        original = SourceDocument(id="water", text=NOTICES["water"], published=stored["water"].published)
        assert [each.outcome for (each,) in notices.add("town", [original])] == ["already_there"]
        (incident,) = notices.incidents(NoticeFilter(moment=Moment.NOW))
    assert (incident.id, incident.span.end) == (stored["open"].link.incident_id, None)
    ends = {id: notice_row(notice)["timespan_end"] for id, notice in stored.items()}
    assert {id for id, end in ends.items() if end is None} == {"open", "point", "school", "block"}
    assert ends["water"].isoformat() == "2031-03-10T17:00:00-04:00"
    assert stored["block"].span.stale_at.isoformat() == "2031-03-26T00:00:00-04:00"
