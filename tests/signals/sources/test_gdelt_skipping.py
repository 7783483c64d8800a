from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from tests.support.gdelt import row, text
from tocsin.documents import Document
from tocsin.signals.sources.gdelt import files

two_digits = st.integers(0, 29).map("{:02}".format)
rows = st.builds(
    row,
    root=two_digits,
    articles=two_digits | st.sampled_from(["1x", "2", "140"]),
    lat=st.sampled_from([48.8, 999, 14]),
)


def read_both_ways(content):
    whole = Document("20250303120000.export.CSV", content.encode())
    filtered, dropped = files.drop_skipped_rows(whole)
    expected, got = files.read(whole), files.read(filtered)
    assert_frame_equal(got.records, expected.records)
    assert_frame_equal(got.failures, expected.failures)
    assert (got.skipped + dropped, got.coverage) == (expected.skipped, expected.coverage)
    return dropped


@settings(max_examples=40)
@given(st.lists(rows, min_size=1, max_size=12), st.sampled_from(["\n", "\r\n"]))
def test_dropping_skipped_rows_changes_no_result(some, line_end):
    read_both_ways(text(some).replace("\n", line_end))


def test_rows_are_dropped_only_from_a_regular_file_of_one_slot():
    skipped = [row(root="04", articles=3) for _ in range(3)]
    assert read_both_ways(text([*skipped, row()])) == 2
    assert read_both_ways(text([*skipped, row(root="04")[:40], row()])) == 0
    assert read_both_ways(text([*skipped, row(root="04", added="20250303121500")])) == 0
    assert read_both_ways(text(skipped)[:-30]) == 0
