"""Files in a folder or in an S3 bucket, behind one interface. A key is a path below the root, with `/`."""

import errno
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from tocsin.errors import ConfigError, InputError, StoreError

if TYPE_CHECKING:
    from obstore.store import S3Store

_ABSENT = (FileNotFoundError, NotADirectoryError)

# With none of these, the client would go looking for a cloud's metadata service.
_CREDENTIALS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_METADATA_ENDPOINT",
    "AWS_SKIP_SIGNATURE",
)
_ENDPOINTS = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")

# Seconds without a byte from the service. It says nothing while it takes an upload or makes a copy.
READ_TIMEOUT, WRITE_TIMEOUT = 5, 300
_LONGEST_REQUEST = timedelta(minutes=10)


class Storage(Protocol):
    """A thread-safe place for files. `str()` gives its location, and every failure is a StoreError."""

    def read(self, key: str) -> bytes | None:
        """Return a file's content, or None if there is no such file."""

    def write(self, key: str, data: bytes) -> None:
        """Write a file atomically."""

    def swap(self, key: str, old: bytes | None, new: bytes) -> bool:
        """Write a small file if it still holds `old` (None for no file), and tell whether it did."""

    def copy(self, source: str, target: str) -> bool:
        """Copy a file, without moving its bytes where possible. Return False if the source is gone."""

    def names(self, folder: str = "") -> list[str]:
        """List the files and folders directly inside a folder, sorted."""

    def sizes(self, folder: str) -> dict[str, int]:
        """Return the size in bytes of each file at any depth in a folder, by its path inside it."""

    def remove(self, key: str) -> None:
        """Remove a file, or a folder with all that it holds. It need not exist."""

    def sync(self, folder: str) -> None:
        """Make everything that was written or copied into a folder outlast a power cut."""

    def local_path(self, key: str) -> Path | None:
        """Return a file's path, for libraries that work better with one, or None if it is remote."""


@dataclass(frozen=True)
class Folder:
    """Storage in a local folder, written so as to outlast a kill or a power cut."""

    root: Path

    def __str__(self) -> str:
        return str(self.root)

    def read(self, key: str) -> bytes | None:
        with self._translate_errors("read"), suppress(*_ABSENT):
            return (self.root / key).read_bytes()
        return None

    def write(self, key: str, data: bytes) -> None:
        with self._translate_errors("write"):
            try:
                _replace(self._with_parents(key), data, secrets.token_hex(4))
            except FileNotFoundError:  # the folder has just gone with its last file
                _replace(self._with_parents(key), data, secrets.token_hex(4))

    def swap(self, key: str, old: bytes | None, new: bytes) -> bool:
        with self._translate_errors("write"):
            path = self._with_parents(key)
            with _locked(path.parent):
                if self.read(key) != old:
                    return False
                _replace(path, new, "new")
            _sync(path.parent)
        return True

    def copy(self, source: str, target: str) -> bool:
        with self._translate_errors("write"):
            path = self._with_parents(target)
            with suppress(OSError):  # some file systems have no hard links
                path.hardlink_to(self.root / source)
                return True
        if (data := self.read(source)) is not None:
            self.write(target, data)
        return data is not None

    def names(self, folder: str = "") -> list[str]:
        with self._translate_errors("read"), suppress(*_ABSENT):
            return sorted(path.name for path in (self.root / folder).iterdir())
        return []

    def sizes(self, folder: str) -> dict[str, int]:
        found: dict[str, int] = {}
        with self._translate_errors("read"), suppress(*_ABSENT), os.scandir(self.root / folder) as entries:
            for entry in entries:
                if entry.is_dir():
                    inside = self.sizes(f"{folder}/{entry.name}")
                    found |= {f"{entry.name}/{path}": size for path, size in inside.items()}
                else:
                    with suppress(*_ABSENT):
                        found[entry.name] = entry.stat().st_size
        return found

    def remove(self, key: str) -> None:
        path = self.root / key
        if any((self.root / parent).is_symlink() for parent in Path(key).parents[:-1]):
            return  # what a link leads to is somebody else's
        with self._translate_errors("clean up"), suppress(*_ABSENT):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
        with suppress(OSError):  # as in a bucket, a folder goes with its last file
            for parent in Path(key).parents[:-1]:
                (self.root / parent).rmdir()

    def sync(self, folder: str) -> None:
        with self._translate_errors("write"):
            for inside, _, _ in os.walk(self.root / folder, topdown=False):
                _sync(inside)
            for parent in Path(folder).parents:
                _sync(self.root / parent)

    def local_path(self, key: str) -> Path:
        return self.root / key

    def _with_parents(self, key: str) -> Path:
        path = self.root / key
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    @contextmanager
    def _translate_errors(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            cure = "free some disk space" if is_full else "check the path and its permissions"
            raise StoreError(f"cannot {verb} {self}: {error.strerror}; {cure}") from error


@dataclass(frozen=True)
class Bucket:
    """Storage in an S3 bucket. The endpoint, the region and the keys come from the `AWS_*` variables."""

    name: str
    prefix: str

    def __str__(self) -> str:
        return f"s3://{self.name}/{self.prefix}".rstrip("/")

    def read(self, key: str) -> bytes | None:
        with self._translate_errors("read") as store, suppress(FileNotFoundError):
            return bytes(store.get(key).bytes())
        return None

    def write(self, key: str, data: bytes) -> None:
        with self._translate_errors("write") as store:
            store.put(key, data, use_multipart=False)  # the parts of a killed upload would stay, unseen

    def swap(self, key: str, old: bytes | None, new: bytes) -> bool:
        with self._translate_errors("write") as store:
            from obstore.exceptions import AlreadyExistsError, PreconditionError

            tag, found = None, None
            with suppress(FileNotFoundError):
                reply = store.get(key)
                tag, found = reply.meta["e_tag"], bytes(reply.bytes())
            if found != old:
                return False
            try:
                store.put(key, new, mode="create" if old is None else {"e_tag": tag})
            except (AlreadyExistsError, PreconditionError):
                return False
            except NotImplementedError:  # AWS_CONDITIONAL_PUT=disabled, for a service without them
                store.put(key, new)
        return True

    def copy(self, source: str, target: str) -> bool:
        with self._translate_errors("write") as store, suppress(FileNotFoundError):
            try:
                store.copy(source, target)
            except Exception:
                store.head(source)  # SeaweedFS answers 400, not 404, for a source that is gone
                raise
            return True
        return False

    def names(self, folder: str = "") -> list[str]:
        with self._translate_errors("read") as store:
            found = store.list_with_delimiter(folder or None)
        keys = [*found["common_prefixes"], *(file["path"] for file in found["objects"])]
        return sorted(key.rpartition("/")[2] for key in keys if key != folder)

    def sizes(self, folder: str) -> dict[str, int]:
        with self._translate_errors("read") as store:
            files = store.list(folder).collect()
        return {file["path"].removeprefix(f"{folder}/"): file["size"] for file in files}

    def remove(self, key: str) -> None:
        with self._translate_errors("clean up") as store:
            store.delete([file["path"] for file in store.list(key).collect()] or key)

    def sync(self, folder: str) -> None:
        """Do nothing, since a write that S3 has answered is durable."""

    def local_path(self, key: str) -> None:
        return None

    @cached_property
    def _reader(self) -> "S3Store":
        return self._connect(READ_TIMEOUT)

    @cached_property
    def _writer(self) -> "S3Store":
        return self._connect(WRITE_TIMEOUT)

    def _connect(self, seconds: float) -> "S3Store":
        try:
            from obstore.store import S3Store
        except ImportError:
            cure = "run `pip install '.[s3]'` in a clone of Tocsin"
            raise ConfigError(f"s3:// needs an extra; {cure}") from None
        if not any(map(os.environ.get, _CREDENTIALS)):
            cure = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            raise ConfigError(f"there are no keys for {self}; {cure}")
        is_plain = any(os.environ.get(name, "").startswith("http://") for name in _ENDPOINTS)
        idle = timedelta(seconds=seconds)
        return S3Store(
            self.name,
            prefix=self.prefix or None,
            client_options={"allow_http": is_plain, "read_timeout": idle, "timeout": _LONGEST_REQUEST},
            retry_config={"max_retries": 4, "retry_timeout": min(2 * idle, timedelta(seconds=30))},
        )

    @contextmanager
    def _translate_errors(self, verb: str) -> Iterator["S3Store"]:
        try:
            yield self._reader if verb == "read" else self._writer
        except ConfigError:
            raise
        except Exception as error:  # obstore's have no common root
            raise StoreError(f"cannot {verb} {self}: {_describe_error(error)}") from None


def open_storage(location: str | Path) -> Storage:
    """Return the storage at a folder's path or at an `s3://` URL, without accessing it yet."""
    scheme, is_url, rest = str(location).partition("://")
    if not is_url and scheme:
        return Folder(Path(os.path.expanduser(location)).absolute())  # noqa: PTH111
    bucket, _, prefix = rest.partition("/")
    if scheme.lower() != "s3" or not bucket or "@" in bucket:
        raise InputError("the place must be a folder, or a URL such as s3://bucket/prefix")
    return Bucket(bucket, prefix.strip("/"))


def _replace(path: Path, data: bytes, ending: str) -> None:
    draft = path.with_name(f".{path.name}.{ending}")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def _sync(folder: str | Path) -> None:
    if sys.platform != "win32":
        with _opened(folder) as descriptor:
            os.fsync(descriptor)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Lock the folder itself, so that no lock file is left among the data."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    with _opened(folder) as descriptor:
        with suppress(OSError):  # some network file systems cannot lock a folder
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def _opened(folder: str | Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _describe_error(error: Exception) -> str:
    """Name the cause and the cure, but never in the service's own words, which may repeat a key."""
    text = str(error)
    if "NoSuchBucket" in text:
        return "there is no such bucket; create it"
    if "403 Forbidden" in text or "401 Unauthorized" in text:
        return "access is denied; check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and the bucket's policy"
    if "501 Not Implemented" in text:
        return "the service lacks conditional writes; set AWS_CONDITIONAL_PUT=disabled"
    if "error sending request" in text or "TimedOut" in text:
        return "the service does not answer; check AWS_ENDPOINT_URL and the network"
    return f"the request failed ({type(error).__name__}); check the URL, the AWS_* variables and the service"
