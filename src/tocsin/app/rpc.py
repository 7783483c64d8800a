"""Operations: functions that need the signal store, and run in whichever process has it open.

DuckDB allows one process per file, so a command cannot open the store while a server runs. A function
that is decorated with `@operation` hides the difference:

    @operation
    def log(workspace: Workspace, newest: int | None = None) -> pl.DataFrame: ...

    with access.connect(directory) as backend:
        log(backend, 40)

Given a `Workspace`, the function runs here. Given a `Remote`, the running server runs it. Its arguments and
result travel as their annotations say: anything that msgspec can encode, with Polars frames anywhere in it.
A result may also be an `Iterator` of such values, which is streamed.
"""

import functools
import inspect
import itertools
import pkgutil
import tempfile
from collections.abc import Callable, Iterator
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, cast, get_args, get_origin

import msgspec
import polars as pl

from tocsin.app.workspace import Workspace
from tocsin.errors import InputError, NotFoundError, StoreError

KEY_HEADER = "X-Tocsin-Key"

_LENGTH_BYTES = 8
_ERRORS = {400: InputError, 404: NotFoundError, 503: StoreError}

P = ParamSpec("P")
R = TypeVar("R")


class Remote:
    """A client of the running server. It is open inside a `with` block."""

    def __init__(self, url: str, key: str) -> None:
        self.url, self.key = url, key

    def __enter__(self) -> Self:
        import httpx  # a command that finds no server never needs it

        headers = {KEY_HEADER: self.key, "Accept-Encoding": "identity"}
        # A proxy in the environment is for the outside world, and a rescore takes as long as it takes.
        self._client = httpx.Client(base_url=self.url, headers=headers, trust_env=False, timeout=None)
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def call(self, name: str, arguments: bytes) -> Iterator[bytes]:
        """Run an operation in the server, and yield its encoded result, or each item of an iterator."""
        # Through a file, so that a slow reader of our output does not hold the server's transaction open.
        with tempfile.TemporaryFile() as spool:
            spool.writelines(self._post(name, arguments))
            spool.seek(0)
            while length := spool.read(_LENGTH_BYTES):
                yield spool.read(int.from_bytes(length))

    def _post(self, name: str, arguments: bytes) -> Iterator[bytes]:
        import httpx

        try:
            with self._client.stream("POST", f"local/{name}", content=arguments) as response:
                if error := _ERRORS.get(response.status_code):
                    raise error(msgspec.json.decode(response.read())["error"])
                if response.is_error:
                    raise StoreError(f"the server at {self.url} answered: {response.read().decode()}")
                yield from response.iter_bytes()
        except httpx.HTTPError:
            raise StoreError(f"the server at {self.url} stopped answering; run the command again") from None


Backend = Workspace | Remote


class Operation(Generic[P, R]):
    """A function of a workspace that can also be called with a `Remote` in the workspace's place."""

    def __init__(self, function: Callable[Concatenate[Workspace, P], R]) -> None:
        functools.update_wrapper(self, function)
        self.name = f"{function.__module__.removeprefix(f'{__package__}.')}:{function.__name__}"
        self._function = function
        signature = inspect.signature(function)
        self._signature = signature.replace(parameters=list(signature.parameters.values())[1:])
        self._is_streamed = get_origin(signature.return_annotation) is Iterator

    def __call__(self, backend: Backend, /, *args: P.args, **kwargs: P.kwargs) -> R:
        if not isinstance(backend, Remote):
            return self._function(backend, *args, **kwargs)
        items = backend.call(self.name, _encode(self._signature.bind(*args, **kwargs).arguments))
        result_type = self._signature.return_annotation
        if self._is_streamed:
            return cast(R, (_decode(item, *get_args(result_type)) for item in items))
        return cast(R, _decode(b"".join(items), result_type))

    def serve(self, workspace: Workspace, arguments: bytes) -> Iterator[bytes]:
        """Run the function on a client's encoded arguments, and return the body of the reply in chunks."""
        given = {
            name: _decode(value, self._signature.parameters[name].annotation)
            for name, value in msgspec.msgpack.decode(arguments, type=dict[str, msgspec.Raw]).items()
        }
        result = cast(Callable[..., Any], self._function)(workspace, **given)
        encoded = map(_encode, result if self._is_streamed else [result])
        items = (len(item).to_bytes(_LENGTH_BYTES) + item for item in encoded)
        # The first is made now, while an error can still set the reply's status.
        return itertools.chain([next(items, b"")], items)


def operation(function: Callable[Concatenate[Workspace, P], R]) -> Operation[P, R]:
    """Make a top-level function of this package callable in either process."""
    return Operation(function)


def find_operation(name: str) -> Operation[..., Any]:
    """Return the operation that a client has named as `module:function`."""
    try:
        found = pkgutil.resolve_name(f"{__package__}.{name}")
    except (ImportError, AttributeError, ValueError):
        found = None
    if not isinstance(found, Operation):
        raise NotFoundError(f"the running server has no operation {name}; restart it")
    return found


def _encode(value: object) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_encode_frame)


def _decode(data: bytes | msgspec.Raw, annotation: Any) -> Any:
    return msgspec.msgpack.decode(data, type=annotation, dec_hook=lambda _, frame: pl.read_ipc_stream(frame))


def _encode_frame(value: object) -> bytes:
    if not isinstance(value, pl.DataFrame):
        raise TypeError(f"an operation cannot carry a {type(value).__name__}")
    return value.write_ipc_stream(None, compression="lz4").getvalue()
