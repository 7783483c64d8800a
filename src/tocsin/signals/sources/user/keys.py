"""What makes a row the same row on a later load: its key, and its likeness to a stored record."""

from dataclasses import dataclass

import polars as pl

from tocsin._core.clock import DAY, HOUR
from tocsin.formats.tables.dates import NOON
from tocsin.signals import record
from tocsin.signals.record import record_ids
from tocsin.signals.sources.user.rows import NAME

# The same clock time in two zones is at most this far apart.
_ZONE_SPREAD = 26 * HOUR
_CONTENT_KEY = r":\d{12,20}-\d+$"

_KEY, _TIME, _TITLE = pl.col("source_event_id"), pl.col("ts_epoch_s"), pl.col("headline")


@dataclass(frozen=True)
class Match:
    """A table's rows beside a stored data set."""

    rows: pl.DataFrame  # each with the key of the stored record that it is a version of, or with a new one
    known: int = 0  # how many are such versions
    clash: str | None = None  # an id that the data set uses for another event, if most shared ids are so used


def keyed(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    """The rows as records of the data set `name`. The key is the row's id, or else comes from its content."""
    rows = rows.with_columns(themes=pl.concat_list(pl.lit(name), "themes").list.unique(maintain_order=True))
    if rows["own_id"].drop_nulls().is_duplicated().any():
        # Of rows that share an id the last has it. An earlier one is its draft, or else another event.
        last = rows.with_columns(_traits()).with_columns(
            pl.col("ts_epoch_s", "headline", "place", "mirrored").last().over("own_id").name.suffix("_old")
        )
        is_draft = (_likeness() >= 2) | pl.col("own_id").is_last_distinct()
        rows = rows.with_columns(last.select(pl.when(is_draft).then("own_id")))
    return _with_keys(rows, pl.lit(f"{name}:") + pl.coalesce("own_id", _key_from_content(rows)))


def match(
    rows: pl.DataFrame,
    name: str,
    stored: pl.DataFrame,
    *,
    is_same_path: bool,
    is_same_name: bool,
    trust_ids: bool,
) -> Match:
    """Finds the stored record, if any, that each row is a version of.

    `is_same_path` says that the data set was loaded from this place on the disk before, and `is_same_name`
    that it may have been. With `trust_ids`, a row replaces the record with its id whatever that says.
    """
    new = keyed(rows, name)
    if stored.is_empty():
        return Match(new)
    old = stored.select(_KEY, _TIME, _TITLE, *_traits())
    shared = (
        new.with_columns(_traits())
        .with_row_index()
        .filter(pl.col("own_id").is_not_null())
        .join(old, on="source_event_id", suffix="_old")
        .select("index", "own_id", likeness=_likeness(), is_title_same=_is_title_same())
    )
    if shared.height and not trust_ids:
        is_alike = pl.col("likeness") >= 2
        if is_same_path:  # one trait is enough, unless the titles tell two events apart
            is_alike |= (pl.col("likeness") == 1) & pl.col("is_title_same").fill_null(True)
        others = shared.filter(~is_alike)
        if 2 * others.height > shared.height:
            # Row numbers shift when a table is sorted anew, and then only the content tells the rows.
            by_content = _by_content(
                keyed(rows.with_columns(own_id=pl.lit(None, pl.String)), name), old, False
            )
            if 2 * by_content.known > min(rows.height, old.height):
                return by_content
            return Match(new, clash=others["own_id"][0])
        if not is_same_path and (unrelated := others.filter(likeness=0)["index"]).len():
            is_unrelated = pl.int_range(pl.len()).is_in(unrelated.implode())
            new = keyed(rows.with_columns(pl.when(~is_unrelated).then("own_id")), name)
    return _by_content(new, old, is_same_name)


def _by_content(rows: pl.DataFrame, old: pl.DataFrame, is_same_name: bool) -> Match:
    """Gives a row whose key is new that of a stored record which no row has claimed, if it corrects that."""
    pairing = _Pairing(rows.with_columns(_traits()).with_row_index(), old)
    if pairing.unpaired.is_empty() or pairing.unclaimed.is_empty():
        return Match(rows, pairing.known)
    apart = (_TIME - pl.col("ts_epoch_s_old")).abs()
    # A stored time may be the row's clock time taken as UTC, or the noon of its date.
    noon = pl.col("written") // DAY * DAY + NOON
    for time in (_TIME, pl.col("written")):
        pairing.take(pairing.find("place", "headline", "subject", time=time))
        pairing.take(pairing.find("place", "headline", time=time).filter(_TITLE.is_not_null()))
        pairing.take(pairing.find("place", "subject", time=time).filter(pl.col("headline_old").is_null()))
    is_mirrored = pl.col("place") != pl.col("place_old")
    pairing.take(pairing.find("mirrored", "headline").filter(is_mirrored, apart <= _ZONE_SPREAD))

    def is_most_with(pairs: pl.DataFrame) -> bool:
        """Whether this is the same file, and these pairs would make most of it the stored table."""
        return is_same_name and 2 * (pairing.known + pairs["index"].n_unique()) > max(rows.height, old.height)

    timed = pairing.find("place", "headline", "subject", time=noon)
    if (old["ts_epoch_s"] % DAY == NOON).all() or is_most_with(timed):
        pairing.take(timed)

    # Rows that differ more are corrections only in a table that is mostly the stored one.
    retitled = pl.concat([pairing.find("place", time=time) for time in (_TIME, pl.col("written"))])
    if is_most_with(retitled) or 2 * pairing.known >= min(rows.height, old.height):
        for time in (_TIME, pl.col("written")):
            pairing.take(pairing.find("place", time=time))
        pairing.take(pairing.find("place", "headline", time=noon))
        _take_moved(pairing)
    elif is_most_with(moved := pairing.find("headline", time=_TIME).filter(_TITLE.is_not_null())):
        pairing.take(moved)
    return Match(_with_keys(rows, pl.lit(pairing.keys)), pairing.known)


def _take_moved(pairing: "_Pairing") -> None:
    """Pairs the rows whose position or time alone was corrected."""
    known = pairing.new.filter(pl.lit(pairing.keys).is_in(pairing.old["source_event_id"].implode()))
    first, last = known.select(first=_TIME.min(), last=_TIME.max()).row(0)
    now, then = _TIME, pl.col("ts_epoch_s_old")
    # An export of the last 30 days loses rows at one end and gains others at the other.
    is_rolling = (then < first) & (now > last)
    is_year_mistyped = pl.from_epoch(now).dt.to_string("%m-%d") == pl.from_epoch(then).dt.to_string("%m-%d")
    is_own_title = _TITLE.is_in(pairing.old.filter(_TITLE.is_unique())["headline"].implode()) & _TITLE.is_in(
        pairing.new.filter(_TITLE.is_unique())["headline"].implode()
    )
    is_own_place = pl.col("place").is_in(pairing.old.filter(pl.col("place").is_unique())["place"].implode())
    pairs = pl.concat(
        [
            pairing.find("headline", "subject", time=_TIME),
            pairing.find("headline").filter(
                is_own_title, (now - then).abs() <= _ZONE_SPREAD, pl.col("place") != pl.col("place_old")
            ),
            pairing.find("place", "headline").filter(
                is_own_title | is_own_place, ~is_rolling | is_year_mistyped
            ),
        ]
    )
    pairs = pairs.unique("index", keep="first", maintain_order=True).unique(
        "source_event_id_old", keep="first"
    )
    # Many records that stay unclaimed are those of another file, and a likeness to one of them is chance.
    claimed = _KEY.is_in(pairs["source_event_id_old"].implode())
    if pairing.unclaimed.filter(~claimed, _TIME.is_between(first, last)).height <= pairs.height:
        pairing.take(pairs)


class _Pairing:
    """Pairs new rows with stored records, one to one."""

    def __init__(self, new: pl.DataFrame, old: pl.DataFrame) -> None:
        self.new, self.old = new, old
        self.keys = new["source_event_id"].clone()
        self.unpaired = new.join(old, on="source_event_id", how="anti")
        self.unclaimed = old.join(new, on="source_event_id", how="anti")

    @property
    def known(self) -> int:
        return self.new.height - self.unpaired.height

    def find(self, *traits: str, time: pl.Expr | None = None) -> pl.DataFrame:
        """The pairs that are left with equal traits and, if it is given, the row's `time` as the record's.

        Among equals they are made in order of time. The record's columns end in `_old`.
        """

        def numbered(rows: pl.DataFrame, own_time: pl.Expr) -> pl.DataFrame:
            alike = pl.struct(*traits, time=pl.lit(0) if time is None else own_time)
            return rows.sort(_TIME).with_columns(alike=alike, number=pl.int_range(pl.len()).over(alike))

        new, old = numbered(self.unpaired, _TIME if time is None else time), numbered(self.unclaimed, _TIME)
        pairs = new.join(old, on=["alike", "number"], suffix="_old", nulls_equal=True).drop("alike")
        # Two different ids are two events.
        return pairs.filter(
            pl.col("own_id").is_null() | pl.col("source_event_id_old").str.contains(_CONTENT_KEY)
        )

    def take(self, pairs: pl.DataFrame) -> None:
        self.keys.scatter(pairs["index"], pairs["source_event_id_old"])
        self.unpaired = self.unpaired.join(pairs, on="index", how="anti")
        self.unclaimed = self.unclaimed.filter(~_KEY.is_in(pairs["source_event_id_old"].implode()))


def _traits() -> list[pl.Expr]:
    """`place`, to about a metre, and `mirrored`, which swapping the coordinates or a sign leaves as it is.

    `subject` is the kind, as the user worded it.
    """
    lat, lon = ((pl.col(name) * 1e5).round().cast(pl.Int64) for name in ("lat", "lon"))
    low, high = pl.min_horizontal(lat.abs(), lon.abs()), pl.max_horizontal(lat.abs(), lon.abs())
    subject = pl.concat_str("kind", pl.col("themes").list.join(" "), separator=" ")
    return [
        (lat * 10**8 + lon).alias("place"),
        (low * 10**8 + high).alias("mirrored"),
        subject.alias("subject"),
    ]


def _likeness() -> pl.Expr:
    """In how many of time, place and title a row agrees with the one whose columns end in `_old`."""
    is_time_same = (_TIME - pl.col("ts_epoch_s_old")).abs() <= _ZONE_SPREAD
    return pl.sum_horizontal(is_time_same, pl.col("mirrored") == pl.col("mirrored_old"), _is_title_same())


def _is_title_same() -> pl.Expr:
    return pl.col("headline_old") == _TITLE


def _with_keys(rows: pl.DataFrame, key: pl.Expr) -> pl.DataFrame:
    rows = rows.with_columns(source_event_id=key)
    return rows.with_columns(record_ids(NAME, rows["source_event_id"])) if rows.height else rows


def _key_from_content(rows: pl.DataFrame) -> pl.Expr:
    """From what the row says, so that the table gives the same keys however it is saved, and in any zone."""
    if not rows["own_id"].has_nulls():
        return pl.lit(None, pl.String)
    meaning = pl.concat_str(
        "written",
        (pl.col("lat", "lon") * 1e6).round().cast(pl.Int64, strict=False),
        "kind",
        "location_precision",
        pl.col("themes", "urls").list.join(" "),
        "headline",
        separator="\n",
        ignore_nulls=True,
    )
    hashes = pl.lit(record_ids(NAME, rows.select(meaning).to_series()).reinterpret(signed=False))
    return pl.format("{}-{}", hashes, pl.int_range(1, pl.len() + 1).over(hashes, pl.col("own_id").is_null()))


# JOINED: Tells an older copy of a row from a correction, so that loading an old file again undoes nothing.


# A record's `details` is a JSON list with a hash of each version that it has replaced, up to this many.
_VERSIONS_REMEMBERED = 20


def without_older(rows: pl.DataFrame, stored: pl.DataFrame, *, is_forced: bool) -> pl.DataFrame:
    """Give the records to store: all the rows but those that are older than the stored record with their id.

    A row is older if it was last edited before the record or, where the two do not tell, if the record
    has already replaced a row just like it. With `is_forced`, no row is older.
    """
    rows = rows.select(*record.SCHEMA)
    if stored.is_empty():
        return rows
    known = stored.join(rows, on="id", how="semi")
    pairs = rows.with_columns(_hashes(rows)).join(
        known.select("id", "version", "details", _hashes(known)),
        on="id",
        how="left",
        suffix="_stored",
        maintain_order="left",
    )
    own, stored_version = pl.col("version"), pl.col("version_stored")
    replaced = pl.col("details_stored").fill_null("[]").str.json_decode(pl.List(pl.String))
    is_changed = pl.col("hash") != pl.col("hash_stored")
    is_older = pl.coalesce(
        pl.when(own != stored_version).then(own < stored_version),
        is_changed & replaced.list.contains(pl.col("hash")),
        False,
    )
    history = pl.concat_list(replaced, "hash_stored").list.tail(_VERSIONS_REMEMBERED).list.join('","')
    return (
        pairs.filter(is_forced | ~is_older)
        .with_columns(
            version=pl.max_horizontal(own, stored_version),
            details=pl.when(is_changed).then(pl.format('["{}"]', history)).otherwise("details_stored"),
        )
        .select(*record.SCHEMA)
    )


def _hashes(records: pl.DataFrame) -> pl.Series:
    """Hash what the user's table says of each record."""
    content = pl.concat_str(
        "ts_epoch_s",
        (pl.col("lat", "lon") * 1e7).round().cast(pl.Int64),
        "kind",
        "location_precision",
        pl.col("themes", "urls").list.join(" "),
        "headline",
        separator="\n",
        ignore_nulls=True,
    )
    return record_ids("", records.select(content).to_series()).cast(pl.String).alias("hash")
