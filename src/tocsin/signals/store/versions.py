"""The rules for which version of a record is kept, and the `withdrawals` table."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

import msgspec
import polars as pl

from tocsin.signals import record
from tocsin.signals.chatter import rollup
from tocsin.signals.chatter.rollup import Segment
from tocsin.signals.record import INGESTED
from tocsin.signals.store import events
from tocsin.signals.store.database import Transaction

_decode_stretches = msgspec.json.Decoder(list[Segment]).decode

_version, _stored_version = pl.col("version"), pl.col("version_stored")

# Whether a record may replace the stored one. The first rule that applies decides: the source's versions,
# then the times of ingest (which only an export's records bring), then that no version is lost.
_is_current = pl.coalesce(
    pl.when(_version != _stored_version).then(_version > _stored_version),
    pl.col(INGESTED) >= pl.col(f"{INGESTED}_stored"),
    _version.is_not_null() | _stored_version.is_null(),
)
# A source that never revises gives a version only to a record that may be partial. A higher one is
# fuller, and a record with none is whole.
_is_fuller = _version.is_null() | (_version > _stored_version)

_is_captured = (
    pl.col("details").is_not_null() & record.is_attention & pl.col("themes").list.contains(rollup.THEME)
)


class Changes(NamedTuple):
    """What a batch's records do to the store. A record that is in none of the frames is a duplicate."""

    new: pl.DataFrame
    revised: pl.DataFrame
    # These equal the stored records, but for a later version or details that the stored ones lack.
    confirmed: pl.DataFrame


def current(
    db: Transaction, records: pl.DataFrame, withdrawn: Mapping[int, int | None], revising: Collection[str]
) -> pl.DataFrame:
    """Keep the current version of each record, and drop those that their source has since withdrawn.

    `revising` names the sources whose newer records replace the stored ones.
    """
    if INGESTED not in records.columns:
        records = records.with_columns(pl.lit(None, pl.Int64).alias(INGESTED))
    records = _add_up_captures(db, records)
    revises = pl.col("source").is_in(list(revising))
    # Among records with one id, keep the one that would stay if they came in separate batches.
    first = records.filter(~revises)
    if first["version"].count():
        first = first.sort("version", descending=True, nulls_last=False, maintain_order=True)
    first = first.filter(pl.col("id").is_first_distinct())
    last = (
        records.filter(revises)
        .sort("version", INGESTED, nulls_last=[False, True], maintain_order=True)
        .filter(pl.col("id").is_last_distinct())
    )
    if last.is_empty():
        return first
    earlier = db.frame(
        f"""SELECT id, version AS version_stored, withdrawn_at_epoch_s AS {INGESTED}_stored
            FROM withdrawals SEMI JOIN records USING (id)""",
        records=last.select("id"),
    )
    if earlier.is_empty() and not withdrawn:
        return pl.concat([first, last])
    gone_before = last.join(earlier, on="id").filter(~_is_current)
    gone_now = last.join(_as_frame(withdrawn), on="id", suffix="_stored").filter(_version < _stored_version)
    outdated = pl.concat([gone_before.select("id"), gone_now.select("id")])
    return pl.concat([first, last.join(outdated, on="id", how="anti")])


def compare(db: Transaction, records: pl.DataFrame, revising: Collection[str]) -> Changes:
    """Compare records, which must have distinct ids, with the stored ones."""
    present = events.read_matching(db, records, ["id", "version"]) if records.height else records
    if present.is_empty():
        return Changes(records, records.clear(), records.clear())
    is_known = pl.col("id").is_in(present["id"].implode())
    has_version = pl.col("id").is_in(present.drop_nulls()["id"].implode())
    revises = pl.col("source").is_in(list(revising))
    new, known = records.filter(~is_known), records.filter(is_known & (revises | has_version))
    if known.is_empty():
        return Changes(new, known, known)
    stored = events.read_matching(db, known, events.ALL_FIELDS)
    pairs = known.join(stored, on="id", suffix="_stored")
    pairs = pairs.filter(pl.when(revises).then(_is_current).otherwise(_is_fuller))

    def differs(field: str) -> pl.Expr:
        return pl.col(field).ne_missing(pl.col(f"{field}_stored"))

    is_revised = pl.any_horizontal(
        *(differs(field) for field in record.LISTED_FIELDS if field != "id"),
        (pl.col("details") != pl.col("details_stored")).fill_null(False),
    )
    confirmed = pairs.filter(~is_revised & (differs("version") | differs("details"))).with_columns(
        pl.coalesce(field, pl.when(revises).then(f"{field}_stored")) for field in record.UNLISTED_FIELDS
    )
    return Changes(new, pairs.filter(is_revised).select(records.columns), confirmed.select(records.columns))


def confirm(db: Transaction, records: pl.DataFrame) -> None:
    """Store only the version and the details of these records, so that they do not look new."""
    if records.height:
        db.run(
            """UPDATE events SET version = records.version, details = records.details
               FROM records WHERE events.id = records.id""",
            records=records.select("id", *record.UNLISTED_FIELDS),
        )


def withdraw(
    db: Transaction, withdrawn: Mapping[int, int | None], kept: pl.DataFrame, now: int
) -> pl.DataFrame:
    """Remember withdrawals, and return the ids of the stored records that must be deleted.

    A record stays if it is among `kept`, or if it is newer than its withdrawal.
    """
    asked = _as_frame(withdrawn).join(kept, on="id", how="anti")
    stored = db.frame("SELECT id, version FROM events SEMI JOIN asked USING (id)", asked=asked)
    pairs = asked.join(stored.with_columns(is_stored=True), on="id", how="left", suffix="_stored")
    valid = pairs.filter((_version >= _stored_version).fill_null(True))
    noted = valid.filter(pl.col("is_stored") | _version.is_not_null())
    db.run(
        """MERGE INTO withdrawals USING noted USING (id)
           WHEN MATCHED AND noted.version > coalesce(withdrawals.version, -1)
               THEN UPDATE SET version = noted.version
           WHEN NOT MATCHED THEN INSERT BY NAME""",
        noted=noted.select("id", pl.coalesce(_version, _stored_version), withdrawn_at_epoch_s=now),
    )
    return valid.filter("is_stored").select("id")


def reinstate(db: Transaction, records: pl.DataFrame) -> None:
    """Forget that these records were once withdrawn."""
    if records.height:
        db.run("DELETE FROM withdrawals WHERE id IN (FROM records)", records=records.select("id"))


def _add_up_captures(db: Transaction, records: pl.DataFrame) -> pl.DataFrame:
    """Add up the posts of a chatter window that runs from one saved capture of a stream into the next."""
    captured = records.filter(_is_captured)
    if captured.is_empty():
        return records
    stored = events.read_matching(db, captured, ["id", "details"]).drop_nulls()
    stretches = defaultdict[int, list[Segment]](list)
    for id, details in (*stored.iter_rows(), *captured.select("id", "details").iter_rows()):
        for stretch in _decode_stretches(details):
            stretches[id] = _with_stretch(stretches[id], stretch)
    captured = captured.unique("id", maintain_order=True)
    totals = rollup.with_segments(captured, [stretches[id] for id in captured["id"]])
    return pl.concat([records.filter(~_is_captured), totals])


def _with_stretch(stretches: list[Segment], new: Segment) -> list[Segment]:
    """Add a stretch. Captures of the same time saw the same posts, so only the fuller one counts."""
    same = [each for each in stretches if _mostly_overlap(each, new)]
    if sum(each.posts for each in same) >= new.posts:
        return stretches
    return sorted([*(each for each in stretches if each not in same), new])


def _mostly_overlap(one: Segment, other: Segment) -> bool:
    shared = min(one.end, other.end) - max(one.start, other.start)
    return 2 * shared > min(one.end - one.start, other.end - other.start)


def _as_frame(withdrawn: Mapping[int, int | None]) -> pl.DataFrame:
    return pl.DataFrame(list(withdrawn.items()), {"id": pl.Int64, "version": pl.Int64}, orient="row")
