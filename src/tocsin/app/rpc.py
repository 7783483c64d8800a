"""Work that needs the store, done by whichever process has it open."""

import io
import pkgutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any, Generic, Self, TypeVar

import httpx
import msgspec
import polars as pl

from tocsin.errors import InputError, NotFoundError, StoreError
from tocsin.signals.batch import Batch, Covered
from tocsin.signals.selection import Selection
from tocsin.signals.store.ingest import Counts

if TYPE_CHECKING:
    from tocsin.app.workspace import Workspace


Request = TypeVar("Request")


@dataclass(frozen=True)
class operation(Generic[Request]):
    """Decorates a function of `(workspace, request)` in this package. The request is what msgspec carries."""

    work: Callable[["Workspace", Request], pl.DataFrame]

    def __call__(self, workspace: "Workspace", request: Request) -> pl.DataFrame:
        return self.work(workspace, request)

    @property
    def name(self) -> str:
        return f"{self.work.__module__.removeprefix(f'{__package__}.')}:{self.work.__name__}"

    def decode(self, body: bytes) -> Request:
        request: Request = msgspec.msgpack.decode(body, type=self.work.__annotations__["request"])
        return request


def named(name: str) -> operation[Any]:
    try:
        found = pkgutil.resolve_name(f"{__package__}.{name}")
    except (ImportError, AttributeError, ValueError):
        found = None
    if not isinstance(found, operation):
        raise NotFoundError(f"no operation {name}")
    return found


# JOINED: What passes between a command and the running server: frames, each after its length.


KEY_HEADER = "X-Tocsin-Key"

_LENGTH_BYTES = 8


class Query(msgspec.Struct):
    selection: Selection = Selection()
    newest: int | None = None


class _Parcel(msgspec.Struct):
    records: bytes
    failures: bytes
    skipped: int
    coverage: tuple[Covered, ...]
    withdrawn: Mapping[int, int | None]
    messages: bytes


def pack_frames(frames: Iterable[pl.DataFrame]) -> Iterator[bytes]:
    for frame in frames:
        data = _to_bytes(frame)
        yield len(data).to_bytes(_LENGTH_BYTES) + data


def unpack_frames(stream: IO[bytes]) -> Iterator[pl.DataFrame]:
    while length := stream.read(_LENGTH_BYTES):
        yield pl.read_ipc_stream(stream.read(int.from_bytes(length)))


def pack_batch(batch: Batch) -> bytes:
    parcel = _Parcel(
        _to_bytes(batch.records),
        _to_bytes(batch.failures),
        batch.skipped,
        batch.coverage,
        batch.withdrawn,
        _to_bytes(batch.messages),
    )
    return msgspec.msgpack.encode(parcel)


def unpack_batch(data: bytes) -> Batch:
    parcel = msgspec.msgpack.decode(data, type=_Parcel)
    records, failures = pl.read_ipc_stream(parcel.records), pl.read_ipc_stream(parcel.failures)
    return Batch(
        records,
        failures,
        parcel.skipped,
        parcel.coverage,
        parcel.withdrawn,
        pl.read_ipc_stream(parcel.messages),
    )


def _to_bytes(frame: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    frame.write_ipc_stream(buffer, compression="lz4")
    return buffer.getvalue()


# JOINED: A workspace's operations, done by the running server.


class Remote:
    def __init__(self, url: str, key: str) -> None:
        self.url = url
        self._key = key

    def __enter__(self) -> Self:
        headers = {KEY_HEADER: self._key, "Accept-Encoding": "identity"}
        # A proxy in the environment is for the outside world, and a rescore takes as long as it takes.
        self._client = httpx.Client(base_url=self.url, headers=headers, trust_env=False, timeout=None)
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def run(self, operation: operation[Request], request: Request) -> pl.DataFrame:
        return pl.concat(self._call(f"run/{operation.name}", msgspec.msgpack.encode(request)))

    def ingest(self, batch: Batch) -> Counts:
        (counts,) = self._call("ingest", pack_batch(batch))
        return Counts(**counts.row(0, named=True))

    def rescore(self) -> pl.DataFrame:
        return pl.concat(self._ask("rescore", Query()))

    def events(self, selection: Selection, newest: int | None = None) -> Iterator[pl.DataFrame]:
        return self._ask("events", Query(selection, newest))

    def buckets(self, selection: Selection, newest: int | None = None) -> Iterator[pl.DataFrame]:
        return self._ask("buckets", Query(selection, newest))

    def log(self, newest: int | None = None) -> pl.DataFrame:
        return pl.concat(self._ask("log", Query(newest=newest)))

    def health(self) -> pl.DataFrame:
        return pl.concat(self._ask("health", Query()))

    def _ask(self, operation: str, query: Query) -> Iterator[pl.DataFrame]:
        return self._call(operation, msgspec.msgpack.encode(query))

    def _call(self, operation: str, body: bytes) -> Iterator[pl.DataFrame]:
        # Through a file, so that a slow reader of our output does not hold the server's transaction open.
        with tempfile.TemporaryFile() as spool:
            try:
                with self._client.stream("POST", f"local/{operation}", content=body) as response:
                    if response.status_code == httpx.codes.BAD_REQUEST:
                        raise InputError(msgspec.json.decode(response.read())["error"])
                    if response.status_code == httpx.codes.SERVICE_UNAVAILABLE:
                        raise StoreError(msgspec.json.decode(response.read())["error"])
                    if response.is_error:
                        raise StoreError(f"the server at {self.url} answered: {response.read().decode()}")
                    spool.writelines(response.iter_bytes())
            except httpx.HTTPError:
                raise StoreError(
                    f"the server at {self.url} stopped answering; run the command again"
                ) from None
            spool.seek(0)
            yield from unpack_frames(spool)
