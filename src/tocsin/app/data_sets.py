"""The user's data sets: choosing the one that a table belongs to, and storing, listing and removing them."""

import re
import threading
from dataclasses import dataclass
from itertools import count
from pathlib import PurePath

import msgspec
import polars as pl

from tocsin.app.rpc import operation
from tocsin.app.workspace import Workspace
from tocsin.errors import InputError
from tocsin.signals import record
from tocsin.signals.batch import Batch
from tocsin.signals.sources.user import files, keys, rows
from tocsin.signals.sources.user.files import TableBatch
from tocsin.signals.store import data_sets, ingest
from tocsin.signals.store.ingest import Counts

_MAX_FILES_REMEMBERED = 50

# Where a table goes depends on what is stored, so two are not stored at once.
_storing = threading.Lock()


@dataclass(frozen=True)
class Load:
    """The rows of one or more tables, to be stored in one data set."""

    rows: pl.DataFrame
    failures: pl.DataFrame
    files: list[str]  # absolute paths, or the names of uploads
    digest: str  # of the files' bytes
    name: str
    is_named: bool  # by the user, rather than after the file
    update: bool = False
    replace: bool = False

    @classmethod
    def of(cls, tables: list[TableBatch], files: list[str], *, update: bool, replace: bool) -> "Load":
        """Join tables that have the same name."""
        rows = pl.concat(table.rows for table in tables)
        failures = pl.concat(table.failures for table in tables)
        digest = " ".join(table.digest for table in tables)
        return cls(rows, failures, files, digest, tables[0].name, tables[0].is_named, update, replace)


class Details(msgspec.Struct):
    """What is stored beside a data set, as JSON."""

    files: list[str] = []  # from which it was loaded, the latest last
    digest: str = ""  # of the latest file, unless it held older rows


@dataclass(frozen=True)
class Plan:
    """The data set that a table would go into, and how its rows compare with the records there."""

    name: str
    match: keys.Match
    stored: pl.DataFrame  # the records that the data set has now
    details: Details
    notes: list[str]

    @property
    def clash(self) -> str | None:
        """Why the table cannot be stored under this name, or None if it can."""
        if self.match.clash is None:
            return None
        example = self.match.clash[:40]
        return f"the data set {self.name!r} has other events under the same ids, such as {example!r}"


@dataclass(frozen=True)
class Removal:
    """The stored name of a data set that was removed, and the number of its records."""

    name: str
    removed: int


def plan(workspace: Workspace, load: Load) -> Plan:
    """Choose the data set for a table.

    A table that the user has not named joins the data set that it is a version or a copy of. Otherwise it
    starts its own, with a number after its name if that is taken.
    """
    with workspace.database.reading() as db:
        listed = data_sets.listing(db).select("name", "details").iter_rows()
    details = {name: msgspec.json.decode(text or "{}", type=Details) for name, text in listed}
    namesakes = sorted(name for name in details if _is_namesake(name, details[name], load.name))

    def compare_with(name: str, *notes: str) -> Plan:
        known, stored = details.get(name, Details()), record.SCHEMA.to_frame()
        if name in details:
            with workspace.database.reading() as db:
                stored = data_sets.records(db, name)
        loaded_before = set(known.files) & set(load.files)
        match = keys.match(
            load.rows,
            name,
            stored,
            is_same_path=any(PurePath(file).is_absolute() for file in loaded_before),
            is_same_name=bool(loaded_before) or not known.files,
            trust_ids=(load.update or load.replace) and (load.is_named or len(namesakes) < 2),
        )
        return Plan(name, match, stored, known, list(notes))

    if load.is_named:
        return compare_with(load.name)
    plans = [compare_with(name) for name in namesakes or [load.name]]
    best = max(
        (each for each in plans if not each.clash),
        key=lambda each: (each.match.known, not set(each.details.files).isdisjoint(load.files)),
        default=None,
    )
    if best and best.match.known:
        return best
    if load.update or load.replace:
        if len(plans) > 1:
            raise InputError(f"the table may be meant for any of {', '.join(namesakes)}; say which with --as")
        return plans[0]

    with workspace.database.reading() as db:
        original = data_sets.find_copy(db, load.rows)
    if original and original not in namesakes:
        note = f"Most of its rows are already in the data set {original!r}, so it was added to that."
        copy = compare_with(original, note)
        # Without titles, a few rows may well share their time and place with those of a large table.
        has_titles = load.rows["headline"].count()
        if 2 * copy.match.known > max(load.rows.height, 0 if has_titles else copy.stored.height):
            return copy
    if best:
        return best
    free = next(name for number in count(2) if (name := f"{load.name}_{number}") not in details)
    note = f"The data set {plans[0].name!r} has other events under the same ids"
    return compare_with(free, f"{note}, so this one is named {free!r}.")


@operation
def store(workspace: Workspace, load: Load) -> tuple[Counts, list[str]]:
    """Store a table in the data set that `plan` chooses, and return the counts and notes for the user."""
    with _storing:
        chosen = plan(workspace, load)
        if chosen.clash:
            raise InputError(
                f"{chosen.clash}; keep both with another name (--as), or overwrite with --update or --replace"
            )
        # Loading the latest file again is never an older copy, even after it was read with other options.
        is_forced = load.update or load.replace or load.digest == chosen.details.digest
        records = keys.without_older(chosen.match.rows, chosen.stored, is_forced=is_forced)
        older = chosen.match.rows.height - records.height
        batch = Batch(records, load.failures)
        earlier = [] if load.replace else [file for file in chosen.details.files if file not in load.files]
        digest = "" if older else load.digest
        details = Details([*earlier, *load.files][-_MAX_FILES_REMEMBERED:], digest)
        counts = workspace.ingest(
            batch.covering_its_records(rows.NAME, files.FILES),
            replacing=[chosen.name] if load.replace else [],
            details={chosen.name: msgspec.json.encode(details).decode()},
        )
    notes = chosen.notes
    if older:
        counts += Counts(duplicates=older)
        notes.append(
            f"Rows that are older versions of stored records changed nothing: {older:,}. "
            "To go back to them, load the file with --update, or replace the data set."
        )
    left = chosen.stored.height - chosen.match.known
    if left > 0 and chosen.match.known and not load.replace:
        notes.append(
            f"Records of {chosen.name!r} that are not in this file were kept: {left:,}. "
            "Replacing the data set (--replace) removes them."
        )
    return counts, notes


@operation
def listing(workspace: Workspace) -> pl.DataFrame:
    """Return each data set's `name`, `records`, `first` and `last` time, `loaded_at` and latest `file`."""
    details = pl.col("details").cast(pl.String).str.json_decode(pl.Struct({"files": pl.List(pl.String)}))
    with workspace.database.reading() as db:
        listed = data_sets.listing(db)
    return listed.select(
        "name",
        "records",
        *(
            pl.from_epoch(f"{name}_epoch_s").dt.replace_time_zone("UTC").alias(name)
            for name in ("first", "last", "loaded_at")
        ),
        file=details.struct.field("files").list.last(),
    )


@operation
def remove(workspace: Workspace, name: str) -> Removal:
    """Delete a data set with all of its records. The name may be spelt as it was typed when loading."""
    with _storing, workspace.database.writing() as db:
        slug, names = files.slug(name), data_sets.listing(db)["name"]
        if slug is None or slug not in names:
            cure = f"choose from {', '.join(names.head(20))}" if len(names) else "none is stored"
            raise InputError(f"there is no data set named {name!r}; {cure}")
        return Removal(slug, ingest.remove_data_set(db, slug, workspace.clock()))


def _is_namesake(data_set: str, details: Details, name: str) -> bool:
    """Tell whether a data set has this name, or was given a number because the name was taken."""
    # `report_2` may also come from a file of that very name.
    is_numbered = re.fullmatch(rf"{re.escape(name)}_\d\d?", data_set) is not None
    file_names = (files.slug(files.default_name(file)) for file in details.files)
    return data_set == name or (is_numbered and name in file_names)
