from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tocsin._core.clock import to_datetime
from tocsin.formats.tables.dates import to_epochs
from tocsin.formats.tables.table import AmbiguousTableError


def read(*cells, **options):
    epochs = to_epochs(pl.Series(cells, dtype=pl.String), **options)
    return [epoch if epoch is None else f"{to_datetime(epoch):%Y-%m-%d %H:%M:%S}" for epoch in epochs]


def misread(cells, expected):
    return {cell: found for cell, found in zip(cells, read(*cells), strict=True) if found != expected}


def test_a_bare_date_in_any_spelling_is_its_noon():
    cells = [
        *["2020-01-30", "2020/1/30", "2020.01.30", "2020. 1. 30.", "20200130", "20200130.0", "'2020-01-30"],
        *["30/01/2020", "30.1.2020", "30-01-2020", "30/01/20", "43860", "2020年1月30日", "2020-Jan-30"],
        *["30 January 2020", "30-Jan-20", "30JAN2020", "Jan 30, 2020", "Thursday, January 30th, 2020"],
        *["30. Januar 2020", "30 janv. 2020", "30 de enero de 2020", "30 января 2020 г."],
        *["30\u00a0Jan\u00a02020", "\uff12\uff10\uff12\uff10-01-30", "2020\u201301\u201330"],
    ]
    assert misread(cells, "2020-01-30 12:00:00") == {}


def test_a_time_in_any_spelling_and_zone_is_the_same_moment():
    cells = [
        *["2020-01-30T15:00:00Z", "2020-01-30 15:00", "2020-01-30 15:00:00.123456", "2020-01-30 15:00 UTC"],
        *["2020-01-30T16:00:00+01:00", "2020-01-30 20:30:00 +0530", "2020-01-30 10:00:00-05"],
        "2020-01-30 10:00 Etc/GMT+5",
        *["2020-01-31 00:00 JST", "2020-01-30 17:00 GMT+2", "2020-01-30 10:00 America/New_York"],
        *["2020-01-30T16:00+01:00[Europe/Paris]", "Thu, 30 Jan 2020 07:00:00 PST", "30 Jan 2020 at 3pm"],
        *["Thu Jan 30 15:00:00 +0000 2020", "Thu Jan 30 2020 16:00:00 GMT+0100 (Central European Time)"],
        *["30/01/2020 3:00 p.m.", "30.01.2020, 15.00", "30/01/2020 15h00", "30/Jan/2020:15:00:00 +0000"],
        *["20200130150000", "202001301500", "2020013015", "20200130T150000Z", "43860.625", "43860,625"],
        *["1580396400", "1580396400.5", "1580396400000", "1580396400000000", "15:00 30/01/2020"],
        *["2020-01-30 3.00pm", "2020-01-30 15h", "30/01/2020 ~15:00", "30.01.2020 15 Uhr", "30/01/20 15.00"],
        *[
            "30-JAN-20 03.00.00.000000 PM",
            "2020-01-30 15:00:00:123",
            "20200130150000.25",
            "2020-01-30 15:00h",
        ],
    ]
    assert misread(cells, "2020-01-30 15:00:00") == {}


def test_the_ends_of_the_day_and_of_the_century():
    assert read("1 May 2020 12:05 AM", "1 May 2020 12:05 PM", "2020-05-01 24:00", "5-Aug-97", "5-Aug-24") == [
        "2020-05-01 00:05:00",
        "2020-05-01 12:05:00",
        "2020-05-02 00:00:00",
        "1997-08-05 12:00:00",
        "2024-08-05 12:00:00",
    ]
    assert read("43860", "43860.5", None) == ["2020-01-30 00:00:00", "2020-01-30 12:00:00", None]


def test_what_is_no_whole_date_is_never_completed_or_trimmed():
    cells = [
        *["2020", "2020-01", "Jan 2020", "30 Jan", "15:00", "7", "2020.5", "202001", "2.02001E+13", "n/a"],
        *["2020-02-30", "20201330", "2020-01-30 25:00", "2020-01-30 10:61", "2020-01-30 13:00 pm"],
        *["before 30 Jan 2020", "28-30 Jan 2020", "30 jui 2020", "2020-01-30 10:00 IST", "30 Jan 202"],
        *["2020-01-30 10:00 Mars/Base", "2020-01-30 10:00-18:00", "2020-01-30 10:00 - 11:00", "Jan Feb 2020"],
    ]
    assert misread(cells, None) == {}


def test_one_clear_date_settles_the_order_of_its_column():
    assert read("01/02/2024", "13/02/2024")[0] == "2024-02-01 12:00:00"
    assert read("01/02/2024", "2/13/2024 9:00")[0] == "2024-01-02 12:00:00"
    assert read("03/03/2024") == ["2024-03-03 12:00:00"]


@pytest.mark.parametrize(
    "cells",
    [
        ["01/02/2024", "03/03/2024"],
        ["01.02.24 10:00"],
        ["01/02/2024", "2024-02-13", "13 Feb 2024", "31/02/2024"],
        ["13/02/2024", "02/14/2024"],
        ["24-03-17"],
    ],
)
def test_doubt_is_refused_with_the_value_and_the_cure(cells):
    with pytest.raises(AmbiguousTableError, match="--date-order") as refusal:
        read(*cells)
    assert cells[0] in str(refusal.value)


def test_a_stated_order_is_kept_even_where_a_row_disagrees():
    cells = ["01/02/2024", "13/02/2024", "2024-02-01", "1 Feb 2024"]
    assert read(*cells, order="mdy") == ["2024-01-02 12:00:00", None, *["2024-02-01 12:00:00"] * 2]


def test_as_days_keeps_the_date_that_is_written():
    cells = ["2024-02-01 00:00:00", "2024-02-01T00:00:00+02:00", "45323.1", "1706745600000"]
    assert read(*cells, as_days=True) == ["2024-02-01 12:00:00"] * 4


@settings(max_examples=15)
@given(
    st.lists(st.integers(0, 60 * 365 * 86400), min_size=1, max_size=30),
    st.sampled_from(["%d/%m/%Y %H:%M:%S", "%d.%m.%y %I:%M:%S %p", "%Y%m%d%H%M%S", "%a %b %d %H:%M:%S %Y"]),
)
def test_what_a_program_writes_reads_back(seconds, layout):
    moments = [datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=each) for each in seconds]
    assert to_epochs(pl.Series([f"{each:{layout}}" for each in moments]), "dmy").to_list() == seconds
