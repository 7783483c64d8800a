"""The user's data sets: which one a table belongs to, and storing, listing and removing them."""

import io
import re
import threading
from dataclasses import asdict, dataclass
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
from tocsin.signals.store import data_sets
from tocsin.signals.store.ingest import Counts

_FILES_REMEMBERED = 50

# Where a table goes depends on what is stored, so two are not stored at once.
_storing = threading.Lock()


class Load(msgspec.Struct):
    """A table to store. The frames are in Arrow's stream format, to pass to a running server."""

    rows: bytes
    failures: bytes
    files: list[str]  # absolute paths, or the names of uploads
    digest: str  # of the files' bytes
    name: str
    is_named: bool
    update: bool = False
    replace: bool = False

    @classmethod
    def of(cls, tables: list[TableBatch], origins: list[str], *, update: bool, replace: bool) -> "Load":
        """Several tables of the same name become one."""
        good, bad = (
            pl.concat(frames).write_ipc_stream(None).getvalue()
            for frames in ([table.rows for table in tables], [table.failures for table in tables])
        )
        digest = " ".join(table.digest for table in tables)
        return cls(good, bad, origins, digest, tables[0].name, tables[0].is_named, update, replace)


class Details(msgspec.Struct):
    """What is stored beside a data set."""

    files: list[str] = []  # from which it was loaded, the latest last
    digest: str = ""  # of the latest file, unless it held older rows


@dataclass(frozen=True)
class Plan:
    """What storing a table would do."""

    name: str
    match: keys.Match
    stored: pl.DataFrame  # the records that the data set has now
    details: Details
    notes: list[str]

    @property
    def clash(self) -> str | None:
        """Why the table cannot be stored under this name, if so."""
        if self.match.clash is None:
            return None
        example = self.match.clash[:40]
        return f"the data set {self.name!r} has other events under the same ids, such as {example!r}"


def plan(workspace: Workspace, load: Load) -> Plan:
    """A table that the user has not named joins the data set that it is a version of, or starts its own."""
    good = pl.read_ipc_stream(io.BytesIO(load.rows))
    listed = workspace.data_sets().select("name", "details").iter_rows()
    details = {name: msgspec.json.decode(text or "{}", type=Details) for name, text in listed}

    def against(name: str, *notes: str) -> Plan:
        known = details.get(name, Details())
        stored = workspace.data_set_records(name) if name in details else record.SCHEMA.to_frame()
        again = set(known.files) & set(load.files)
        match = keys.match(
            good,
            name,
            stored,
            is_same_path=any(PurePath(file).is_absolute() for file in again),
            is_same_name=bool(again) or not known.files,
            trust_ids=(load.update or load.replace) and (load.is_named or len(namesakes) < 2),
        )
        return Plan(name, match, stored, known, list(notes))

    namesakes = sorted(name for name in details if re.fullmatch(rf"{re.escape(load.name)}(_\d\d?)?", name))
    # `report_2` may be the name of another file, rather than one that was made for a second `report`.
    namesakes = [name for name in namesakes if name == load.name or _has_file_named(details[name], load.name)]
    if load.is_named:
        return against(load.name)

    plans = [against(name) for name in namesakes or [load.name]]
    fitting = [each for each in plans if not each.clash]
    best = max(
        fitting,
        key=lambda each: (each.match.known, not set(each.details.files).isdisjoint(load.files)),
        default=None,
    )
    if load.update or load.replace:
        if len(plans) > 1 and not (best and best.match.known):
            raise InputError(f"the table may be meant for any of {', '.join(namesakes)}; say which with --as")
        return best or plans[0]
    if not (best and best.match.known):
        with workspace.database.reading() as db:
            holder = data_sets.find_copy(db, good)
        if holder and holder not in namesakes:
            copy = against(
                holder, f"Most of its rows are already in the data set {holder!r}, so it was added to that."
            )
            # Without titles, a few rows may well share their time and place with those of a large table.
            size = good.height if good["headline"].count() else max(good.height, copy.stored.height)
            if 2 * copy.match.known > size:
                return copy
    if best:
        return best
    free = next(name for number in count(2) if (name := f"{load.name}_{number}") not in details)
    return against(
        free,
        f"The data set {plans[0].name!r} has other events under the same ids, so this one is named {free!r}.",
    )


@operation
def store(workspace: Workspace, request: Load) -> pl.DataFrame:
    """One row: the counts, and `notes` for the user."""
    with _storing:
        chosen = plan(workspace, request)
        if chosen.clash:
            raise InputError(
                f"{chosen.clash}; keep both with another name (--as), or overwrite with --update or --replace"
            )
        # The latest file is no older copy when it is read with other options, and then with the first again.
        is_forced = request.update or request.replace or request.digest == chosen.details.digest
        records = keys.without_older(chosen.match.rows, chosen.stored, is_forced=is_forced)
        older = chosen.match.rows.height - records.height
        batch = Batch(records, pl.read_ipc_stream(io.BytesIO(request.failures)))
        earlier = (
            [] if request.replace else [file for file in chosen.details.files if file not in request.files]
        )
        digest = "" if older else request.digest
        details = Details([*earlier, *request.files][-_FILES_REMEMBERED:], digest)
        counts = workspace.ingest(
            batch.covering_its_records(rows.NAME, files.FILES),
            replacing=[chosen.name] if request.replace else [],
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
    if left > 0 and chosen.match.known and not request.replace:
        notes.append(
            f"Records of {chosen.name!r} that are not in this file were kept: {left:,}. "
            "Replacing the data set (--replace) removes them."
        )
    return pl.DataFrame([asdict(counts)]).with_columns(notes=pl.lit(notes, pl.List(pl.String)))


@operation
def listing(workspace: Workspace, request: None) -> pl.DataFrame:
    """Each data set's `name`, `records`, `first` and `last` time, `loaded_at` and latest `file`."""
    details = pl.col("details").cast(pl.String).str.json_decode(pl.Struct({"files": pl.List(pl.String)}))
    return workspace.data_sets().select(
        "name",
        "records",
        *(
            pl.from_epoch(f"{name}_epoch_s").dt.replace_time_zone("UTC").alias(name)
            for name in ("first", "last", "loaded_at")
        ),
        file=details.struct.field("files").list.last(),
    )


@operation
def remove(workspace: Workspace, request: str) -> pl.DataFrame:
    """One row: the data set's `name`, and how many records were `removed`."""
    name, names = files.slug(request), workspace.data_sets()["name"]
    if name is None or name not in names:
        cure = f"choose from {', '.join(names.head(20))}" if len(names) else "none is stored"
        raise InputError(f"there is no data set named {request!r}; {cure}")
    with _storing:
        return pl.DataFrame({"name": [name], "removed": [workspace.remove_data_set(name)]})


def _has_file_named(details: Details, name: str) -> bool:
    return any(files.slug(files.default_name(file)) == name for file in details.files)
