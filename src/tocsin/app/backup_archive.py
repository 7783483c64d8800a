"""The backup's format: a zip of the files under `data/`, and a manifest with the checksum of each."""

import hashlib
import lzma
import os
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from importlib.metadata import version
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO, Annotated

import msgspec

from tocsin.errors import InputError

FORMAT = 1
MANIFEST = "tocsin-backup.json"
MAX_MANIFEST = 64 * 2**20

_FOLDER = "data"
_CHUNK = 2**20
# A runtime error is how zipfile reports encryption, or a compression that it lacks.
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError)

OnBytes = Callable[[int], None]
Mode = Annotated[int, msgspec.Meta(ge=0, le=0o777)]


class Entry(msgspec.Struct, frozen=True):
    """One saved file. Its `path` is relative to the data directory."""

    path: str
    size: Annotated[int, msgspec.Meta(ge=0)]
    mode: Mode
    sha256: str


class Manifest(msgspec.Struct, frozen=True):
    """The content of `tocsin-backup.json`."""

    format: int
    tocsin: str
    created: Annotated[datetime, msgspec.Meta(tz=True)]
    files: list[Entry]
    folders: dict[str, Mode]  # the data directory itself is "."
    rows: dict[str, int] | None = None  # in each store; the first release did not count them

    @property
    def size(self) -> int:
        return sum(entry.size for entry in self.files)


class _Version(msgspec.Struct):
    format: int


class Writer:
    def __init__(self, archive: zipfile.ZipFile, on_bytes: OnBytes) -> None:
        self._archive, self._on_bytes = archive, on_bytes
        self._entries: list[Entry] = []

    def add(self, path: str, content: IO[bytes], mode: int) -> None:
        digest, size = hashlib.sha256(), 0
        with self._archive.open(f"{_FOLDER}/{path}", "w", force_zip64=True) as member:
            while chunk := content.read(_CHUNK):
                member.write(chunk)
                digest.update(chunk)
                size += len(chunk)
                self._on_bytes(len(chunk))
        # For whoever unpacks it with another program.
        self._archive.getinfo(f"{_FOLDER}/{path}").external_attr = (stat.S_IFREG | mode) << 16
        self._entries.append(Entry(path, size, mode, digest.hexdigest()))

    def finish(self, created: datetime, folders: dict[str, int], rows: dict[str, int]) -> Manifest:
        manifest = Manifest(FORMAT, version("tocsin"), created, self._entries, folders, rows)
        self._archive.writestr(MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)))
        return manifest


@contextmanager
def writing(path: Path, on_bytes: OnBytes) -> Iterator[Writer]:
    """Create an archive that only its owner can read, since it holds logins and private places."""
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        # The store is compressed already, so higher levels only take longer.
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            yield Writer(archive, on_bytes)
        file.flush()
        os.fsync(file.fileno())


class Reader:
    """Reads only the files that an archive's manifest lists, and no more bytes than it states."""

    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        self.path, self._archive = path, archive
        self.manifest = self._read_manifest()
        paths = [entry.path for entry in self.manifest.files]
        folders = folders_of(paths)
        for each in paths:
            if not is_safe_path(each) or each in folders:
                raise self.refusal(f"it names {each[:80]!r}, which is no file of a data directory")
        if len(set(paths)) < len(paths):
            raise self.refusal("it lists a file twice")

    def chunks(self, entry: Entry) -> Iterator[bytes]:
        """Yield a file's content. If it does not match the manifest, raise by the last chunk."""
        digest, size = hashlib.sha256(), 0
        try:
            with self._archive.open(f"{_FOLDER}/{entry.path}") as member:
                while (chunk := member.read(_CHUNK)) and (size := size + len(chunk)) <= entry.size:
                    digest.update(chunk)
                    yield chunk
        except KeyError:
            raise self.refusal(f"it lacks {entry.path}") from None
        except _DAMAGE:
            raise self.refusal(f"{entry.path} is damaged") from None
        if (size, digest.hexdigest()) != (entry.size, entry.sha256):
            raise self.refusal(f"{entry.path} does not match its checksum")

    def refusal(self, reason: str) -> InputError:
        return InputError(f"{self.path} cannot be restored: {reason}; use another backup")

    def _read_manifest(self) -> Manifest:
        try:
            with self._archive.open(MANIFEST) as member:
                content = member.read(MAX_MANIFEST)
            if msgspec.json.decode(content, type=_Version).format > FORMAT:
                raise InputError(f"{self.path} was made by a newer Tocsin; upgrade this one")
            return msgspec.json.decode(content, type=Manifest)
        except KeyError:
            raise InputError(f"{self.path} is not a backup; give a file that `tocsin backup` made") from None
        except (*_DAMAGE, msgspec.DecodeError):
            raise self.refusal("its manifest is damaged") from None


@contextmanager
def reading(path: Path) -> Iterator[Reader]:
    """Open an archive, and check its manifest."""
    try:
        archive = zipfile.ZipFile(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; give a file that `tocsin backup` made") from None
    except _DAMAGE:
        raise InputError(f"{path} is cut short, or is not a backup; copy it again, or use another") from None
    with archive:
        yield Reader(path, archive)


def is_backup(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return MANIFEST in archive.namelist()
    except _DAMAGE:
        return False


def folders_of(paths: Iterable[str]) -> set[str]:
    """Return all the folders above these paths, "." included."""
    return {str(folder) for path in paths for folder in PurePosixPath(path).parents}


def is_safe_path(path: str) -> bool:
    """Return whether a path stays inside the folder that it is unpacked in, on every platform."""
    parts = path.replace("\\", "/").split("/")
    escapes = {"", ".", ".."} & set(parts) or any(PureWindowsPath(part).drive for part in parts)
    return not escapes and not any(char == "\0" or "\ud800" <= char <= "\udfff" for char in path)
