"""The DuckDB file: opening, migrating and verifying it, and transactions that take and return frames."""

import errno
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from tocsin._core import clock, inventory
from tocsin._core.inventory import DamagedError
from tocsin.errors import StoreError

MIGRATIONS = Path(__file__).with_name("migrations")

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NO_ACCESS = (errno.EACCES, errno.EPERM, errno.EROFS, errno.EISDIR, errno.EMFILE)
# DuckDB's errors differ only in their wording. These are the ones that do not mean that the file is damaged.
_CURES = {
    **dict.fromkeys(map(os.strerror, _NO_ROOM), "free some disk space"),
    **dict.fromkeys(map(os.strerror, _NO_ACCESS), "check the file's permissions"),
    "Could not set lock": "close any other program that has it open",
    "used by another process": "close any other program that has it open",
    "Out of Memory": "free some memory",
    "newer version of DuckDB": "upgrade Tocsin",
}
_DAMAGE = ("Corrupt", "Could not read enough bytes", "Serialization Error")
_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "python_enable_replacements": False,
    # Mostly a cache of the file, which would otherwise grow to 80% of the machine's memory.
    "memory_limit": "768MB",
}


class Transaction:
    """An open transaction. A frame that is passed by keyword is a table of that name in the statement."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection

    def frame(self, sql: str, parameters: Sequence[Any] = (), **tables: pl.DataFrame) -> pl.DataFrame:
        self._register(tables)
        return pl.DataFrame(self._connection.sql(sql, params=parameters))

    def rows(self, sql: str, parameters: Sequence[Any] = (), **tables: pl.DataFrame) -> list[Any]:
        """Run a statement and return its rows as tuples, which for a few is quicker than a frame."""
        self._register(tables)
        return self._connection.execute(sql, parameters).fetchall()

    def value(self, sql: str, parameters: Sequence[Any] = (), **tables: pl.DataFrame) -> Any:
        """Run a statement and return its first cell. For one that writes, that is the number of rows."""
        rows = self.rows(sql, parameters, **tables)
        return rows[0][0] if rows else None

    def run(self, sql: str, parameters: Sequence[Any] = (), **tables: pl.DataFrame) -> None:
        self.rows(sql, parameters, **tables)

    def append(self, table: str, rows: pl.DataFrame) -> None:
        """Insert rows into a table, matching columns by name."""
        if rows.height:
            self.run(f"INSERT INTO {table} BY NAME FROM new_rows", new_rows=rows)

    def _register(self, tables: dict[str, pl.DataFrame]) -> None:
        for name, frame in tables.items():
            self._connection.register(name, _ArrowStream(frame))


class Database:
    """The open store. Any number of threads may read, each from a consistent state, while one writes."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._write_lock = threading.Lock()
        self.revision = clock.now()  # grows whenever the data may have changed
        self._is_whole = False
        with _reporting_open_errors(path):
            if not inventory.exists(path.parent, path.name):
                _create(path)
            elif not inventory.is_unchanged(path.parent, path.name):  # after a crash, a copy or damage
                verify(path)
            inventory.add(path.parent, path.name)
            self._connection = duckdb.connect(path, config=_CONFIG)
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise
        self._is_whole = True

    def close(self) -> None:
        with self._write_lock:
            self._connection.close()
            if self._is_whole:
                inventory.mark_intact(self._path.parent, self._path.name)
            self._is_whole = False

    def read_all(self) -> None:
        """Read every table, and raise DamagedError if the file is cut short or damaged.

        Damage to a part that is already in memory goes unnoticed.
        """
        inventory.exists(self._path.parent, self._path.name)
        with self._write_lock, self.reading() as db:
            used = db.value(
                "SELECT used_blocks * block_size FROM pragma_database_size() "
                "WHERE database_name = current_database()"
            )
            if self._path.stat().st_size < used:
                self._note_damage()
                raise DamagedError(self._path, "the file is cut short")
        with self.reading() as db:
            _read_all(db)

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        """Open the one writing transaction. All of the block's changes are stored, or none."""
        with self._write_lock:
            with self.reading() as transaction:
                yield transaction
            self.revision += 1

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        try:
            # Closing a cursor rolls back what it has not committed.
            with self._connection.cursor() as cursor:
                cursor.begin()
                yield Transaction(cursor)
                cursor.commit()
        except (duckdb.OperationalError, duckdb.FatalException) as error:
            if any(sign in str(error) for sign in _DAMAGE):
                self._note_damage()
                raise _damaged(self._path, error) from error
            raise StoreError(f"{self._path}: {_first_line(error)}; check the free disk space") from error

    def _note_damage(self) -> None:
        self._is_whole = False
        with suppress(duckdb.Error), self._connection.cursor() as cursor:
            cursor.execute("PRAGMA disable_checkpoint_on_shutdown")

    def _migrate(self) -> None:
        steps = sorted(MIGRATIONS.glob("*.sql"))
        with self.writing() as db:
            db.run("CREATE TABLE IF NOT EXISTS schema_version (version INTEGER, applied_at_epoch_s BIGINT)")
            applied = db.value("SELECT count(*) FROM schema_version")
            if applied > len(steps):
                raise StoreError(f"{self._path} was written by a newer Tocsin; upgrade this one")
            for version, step in enumerate(steps[applied:], applied + 1):
                db.run(step.read_text("utf-8"))
                db.run("INSERT INTO schema_version VALUES (?, ?)", [version, clock.now()])


def verify(path: Path) -> int:
    """Read a whole file without changing it, and return its number of records. Raises StoreError."""
    with _reporting_open_errors(path), closing(duckdb.connect(config=_CONFIG)) as connection:
        connection.execute("ATTACH '{}' AS store (READ_ONLY); USE store".format(str(path).replace("'", "''")))
        rows = _read_all(Transaction(connection))
        # A file with no table at all is also what a kill during the first start leaves.
        if "schema_version" not in rows and (rows or inventory.was_intact(path.parent, path.name)):
            raise DamagedError(path, "another database has taken its place")
        if rows.get("schema_version", 0) > len(list(MIGRATIONS.glob("*.sql"))):
            raise StoreError(f"{path} was written by a newer Tocsin; upgrade this one")
        return rows.get("events", 0)


def _read_all(db: Transaction) -> dict[str, int]:
    """Count each table's rows, reading every column so that DuckDB tests each block's checksum."""
    return {
        table: db.value(f'SELECT count(*), max(hash(COLUMNS(*))) FROM "{table}"')
        for table in db.frame("SHOW TABLES")["name"]
    }


@contextmanager
def _reporting_open_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, OSError) as error:
        cure = next((cure for sign, cure in _CURES.items() if sign in str(error)), None)
        if cure or isinstance(error, OSError):
            cure = cure or "check the disk"
            raise StoreError(f"cannot open {path}: {_first_line(error)}; {cure}") from error
        raise _damaged(path, error) from error


def _damaged(path: Path, error: Exception) -> DamagedError:
    is_cut = "Could not read enough bytes" in str(error)
    return DamagedError(path, "the file is cut short" if is_cut else "it holds bytes that cannot be read")


class _ArrowStream:
    """A frame as a plain Arrow stream. DuckDB would convert a Polars frame through PyArrow."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._frame.__arrow_c_stream__(requested_schema)


def _create(path: Path) -> None:
    """Create the file under another name first, since a half-created file can never be opened."""
    draft = path.with_suffix(".new")
    draft.unlink(missing_ok=True)
    duckdb.connect(draft, config=_CONFIG).close()
    draft.rename(path)


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
