"""Converts cells of text to values, however they were typed. What cannot be read becomes null."""

import polars as pl

# What programs write for a missing value.
_MISSING = r"(?i)^(|-+|n/?a|nan|nat|null|none|#n/a|#[a-z/0]+[!?])$"
_PART = r"\d+(?:\.\d+)?"
_DEGREES = (
    rf"^(?<before>[A-Z]?) ?(?<sign>-?)(?<degrees>{_PART}) ?(?:[°O:D ] ?"
    rf"(?:(?<minutes>{_PART}) ?['\u2019\u2032: ]? ?"
    rf"(?:(?<seconds>{_PART}) ?[\"\u201d'\u2032]{{0,2}})?)?)? ?(?<after>[A-Z]?)$"
)


def text(cell: pl.Expr) -> pl.Expr:
    """Put the text on one line, without control characters and with accents composed."""
    uncoloured = cell.str.replace_all(r"\x1b\[[0-9;]*m", "")
    spaced = uncoloured.str.replace_all(r"[\s\p{Cc}]{2,}|[\s\p{Cc}--[ ]]", " ")
    tidy = spaced.str.strip_chars().str.normalize("NFC")
    return pl.when(~tidy.str.contains(_MISSING)).then(tidy)


def slug(words: pl.Expr) -> pl.Expr:
    """Keep lower-case letters and digits, with one `_` for each run of anything else."""
    joined = words.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[^\p{L}\p{M}\p{N}]+", "_")
    return joined.str.strip_chars("_").replace("", None)


def number(cell: pl.Expr) -> pl.Expr:
    """Read a number. A comma is a decimal comma, so this is for values that stay below a thousand."""
    # Accountants write a negative number as (6.5) or 6.5-.
    signed = _ascii_number(cell).str.replace(r"^(?:\(([\d.]+)\)|([\d.]+)-)$", "-$1$2")
    value = signed.cast(pl.Float64, strict=False)
    return pl.when(value.is_finite()).then(value)


def count(cell: pl.Expr) -> pl.Expr:
    """Read a whole number that is not negative. Groups of three digits are thousands."""
    digits = _ascii_number(cell)
    is_grouped = digits.str.contains(r"^[1-9]\d{0,2}([.' ]\d{3})+$")
    value = pl.when(is_grouped).then(digits.str.replace_all(r"\D", "")).otherwise(digits)
    value = value.cast(pl.Float64, strict=False)
    return pl.when(value >= 0, value % 1 == 0).then(value.cast(pl.Int64, strict=False))


def degrees(cells: pl.Series, hemispheres: str) -> pl.Series:
    """Read a coordinate, written as a number or as in 48°51'24"N. `hemispheres` is "NS" or "EW"."""
    numbers = cells.to_frame("cell").select(number(pl.col("cell"))).to_series()
    others = (numbers.is_null() & cells.is_not_null()).arg_true()
    if others.is_empty():
        return numbers
    spelled = _ascii_number(pl.lit(cells.gather(others))).str.to_uppercase()
    parts = pl.select(spelled.str.extract_groups(_DEGREES).struct.unnest())
    whole, minutes, seconds = (
        pl.col(name).cast(pl.Float64, strict=False) for name in ("degrees", "minutes", "seconds")
    )
    side, is_signed = pl.col("before") + pl.col("after"), pl.col("sign") == "-"
    is_valid = (
        (side.is_in(["", hemispheres[1]]) | ((side == hemispheres[0]) & ~is_signed))
        & (minutes.is_null() | ((minutes < 60) & (whole % 1 == 0)))
        & (seconds.is_null() | (seconds <= 60))
    )
    size = whole + minutes.fill_null(0) / 60 + seconds.fill_null(0) / 3600
    value = pl.when(is_signed | (side == hemispheres[1])).then(-size).otherwise(size)
    return numbers.scatter(others, parts.select(pl.when(is_valid).then(value)).to_series())


def _ascii_number(cell: pl.Expr) -> pl.Expr:
    # The apostrophe is how a spreadsheet is told to keep a number as text.
    typed = cell.str.normalize("NFKC").str.strip_prefix("'")
    return typed.str.replace_many({",": ".", "\u2212": "-", "\u2013": "-"})
