import polars as pl
import pytest

from tocsin.formats.tables import values


def each(function, *cells):
    return pl.select(function(pl.lit(pl.Series(cells, dtype=pl.String)))).to_series().to_list()


def test_a_coordinate_in_any_spelling():
    south = ["-33.5", "-33,5", "\u221233.5", "-3.35E+01", "'-33.5", "33.5 S", "S33.5", "33,5° s", "-33.5°"]
    south += ["33°30'S", "33° 30\u2032 00\u2033 S", "33°30'0\"S", "-33 30 00", "-\uff13\uff13.5", "33º30'S"]
    assert values.degrees(pl.Series(south), "NS").to_list() == pytest.approx([-33.5] * len(south))


def test_what_is_no_coordinate_is_not_read_as_one():
    cells = ["33.5 E", "-33.5 N", "N33.5S", "about 33", "NaN", "inf", "33°75'", "33.5 12.1", "1.234,5", None]
    assert values.degrees(pl.Series(cells), "NS").to_list() == [None] * len(cells)


def test_slugs_keep_any_alphabet():
    cells = ["Explosions/Remote violence", "\uff32iots!", "Вода 2024", "?"]
    assert each(values.slug, *cells) == ["explosions_remote_violence", "riots", "вода_2024", None]


def test_counts():
    cells = ["3", "3.0", "3,0", "1,200", "1.000", "1 200", "2.5", "-1", "many"]
    assert each(values.count, *cells) == [3, 3, 3, 1200, 1000, 1200, None, None, None]


def test_text_is_one_tidy_line_or_nothing():
    cells = ["Sa\u0303o\u00a0Paulo\x00", "two\r\n lines", "\x1b[31mred\x1b[0m", "#N/A", "NULL", "#protest"]
    assert each(values.text, *cells) == ["São Paulo", "two lines", "red", None, None, "#protest"]


def test_a_negative_number_as_accountants_write_it():
    assert values.degrees(pl.Series(["(6.5)", "6,5-", "(-6.5)"]), "NS").to_list() == [-6.5, -6.5, None]
