"""Reads the Markdown files of a repository, through the `git` program."""

import base64
import io
import os
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO
from urllib.parse import quote

from tocsin.errors import ConfigError, FeedError
from tocsin.watch.document import digest
from tocsin.watch.listing import Deferred, Entry, Failed, Fetched, Known, Listing, Unchanged
from tocsin.watch.source import WatchedSource

MAX_FILE = 4 * 2**20
# A few kilobytes of trees that name one another can list billions of files.
MAX_LISTING = 64 * 2**20
MAX_READ = 512 * 2**20  # of the files of one run together
TIMEOUT = 600

_FILES_AT_ONCE = 100
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--filter=blob:none", "origin")
_FETCH_BLOBS = ("-c", "fetch.negotiationAlgorithm=noop", *_FETCH, "--no-auto-gc", "--stdin")
_TIP = "refs/watched"


def read(source: WatchedSource, known: Known, cache: Path) -> Listing:
    """Fetch a repository's branch into the cache, and list its Markdown files."""
    repository = Repository(cache, source.url)
    commit = repository.update(source.branch)
    if commit == known.version:
        return Listing(version=commit)
    return Listing(_entries(source, known, repository, commit), is_complete=True, version=commit)


class Repository:
    """A partial clone in the cache. It has the history, and only the files that were needed."""

    def __init__(self, cache: Path, url: str, *, offline: bool = False) -> None:
        self._folder = cache / digest(url)[:16]
        self._url, self._is_offline = url, offline

    def update(self, branch: str) -> str:
        """Fetch a branch and return its commit. Only one process may do this at a time."""
        for lock in self._folder.rglob("*.lock"):  # left by a git that was killed
            lock.unlink()
        try:
            self._git("rev-parse", "--verify", f"{_TIP}^{{tree}}")
        except FeedError:  # the cache is new or damaged
            shutil.rmtree(self._folder, ignore_errors=True)
            self._folder.mkdir(parents=True, exist_ok=True)
            self._git("init", "--quiet", "--bare", "--template=")
        self._git(*_FETCH, "--update-shallow", f"+{branch or 'HEAD'}:{_TIP}")
        return self._git("rev-parse", f"{_TIP}^{{commit}}").decode().strip()

    def files(self, commit: str) -> Iterator[tuple[str, str]]:
        """Yield each path with its blob id. Symbolic links and submodules are left out."""
        for line in self._git("ls-tree", "-rz", commit).decode(errors="backslashreplace").split("\0"):
            if line.startswith("100"):
                details, _, path = line.partition("\t")
                yield path, details.split()[2]

    def bodies(self, blobs: Sequence[str]) -> Iterator[bytes | None]:
        """Fetch blobs and yield their contents, with None for one that is too large."""
        if not blobs:
            return
        # Left to itself, git would ask the server for each of them in turn.
        with suppress(FeedError):
            self._git(*_FETCH_BLOBS, stdin_lines=blobs)
        sizes = self._git("cat-file", "--batch-check=%(objectsize)", stdin_lines=blobs).split()
        if b"missing" in sizes:
            raise FeedError("the repository did not send all of its files; try again later")
        fits = {blob: int(size) <= MAX_FILE for blob, size in zip(blobs, sizes, strict=True)}
        if sum(size for size in map(int, sizes) if size <= MAX_FILE) > MAX_READ:
            raise FeedError(
                f"its files are over the limit of {MAX_READ // 2**20} MiB; watch fewer with --root"
            )
        for start in range(0, len(blobs), _FILES_AT_ONCE):
            some = blobs[start : start + _FILES_AT_ONCE]
            wanted = [blob for blob in some if fits[blob]]
            stream = io.BytesIO(self._git("cat-file", "--batch", stdin_lines=wanted, limit=MAX_READ))
            for blob in some:
                yield stream.read(int(stream.readline().split()[2]) + 1)[:-1] if fits[blob] else None

    def _git(self, *arguments: str, stdin_lines: Sequence[str] = (), limit: int = MAX_LISTING) -> bytes:
        command = ["git", f"--git-dir={self._folder}", *arguments]
        with TemporaryFile() as stdin, TemporaryFile() as out, TemporaryFile() as err:
            stdin.writelines(f"{line}\n".encode() for line in stdin_lines)
            stdin.seek(0)
            try:
                git = subprocess.Popen(command, stdin=stdin, stdout=out, stderr=err, env=self._environment())
            except FileNotFoundError:
                raise ConfigError("repositories are read with git, which is missing; install it") from None
            with git:
                _supervise(git, [out, err], limit)
            out.seek(0)
            err.seek(0)
            if git.returncode:
                lines = err.read().decode(errors="replace").splitlines()
                cause = next((line[7:] for line in lines if line.startswith("fatal: ")), "it failed")
                raise FeedError(f"git: {cause}; check the address, the branch and, for GitHub, GITHUB_TOKEN")
            return out.read()

    def _environment(self) -> dict[str, str]:
        """Pass the address and the token in variables, so that neither is an argument or reaches the disk."""
        settings = {
            "remote.origin.url": self._url,
            "remote.origin.promisor": "true",
            "remote.origin.partialclonefilter": "blob:none",
            "core.bigFileThreshold": str(MAX_FILE),  # a larger one is streamed
            "gc.autoDetach": "false",
            "gc.pruneExpire": "never",  # diffs outlive a rewritten history
        }
        if token := os.environ.get("GITHUB_TOKEN", "").strip():
            login = base64.b64encode(f"x-access-token:{token}".encode()).decode()
            settings["http.https://github.com/.extraHeader"] = f"Authorization: Basic {login}"
        first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        environment = {
            "GIT_ALLOW_PROTOCOL": "file" if self._is_offline else "file:git:http:https:ssh",
            "GIT_CONFIG_COUNT": str(first + len(settings)),
            "GIT_NO_LAZY_FETCH": "1",  # asked of a shallow clone, such fetches start each other without end
            "GIT_TERMINAL_PROMPT": "0",
            "LC_ALL": "C",
        }
        for number, (key, value) in enumerate(settings.items(), first):
            environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return os.environ | environment


def _entries(source: WatchedSource, known: Known, repository: Repository, commit: str) -> Iterator[Entry]:
    folders = (Path(root.strip("/")).parts for root in source.roots or [""])
    roots = tuple("".join(f"{part}/" for part in parts) for parts in folders)
    excluded = {segment.strip("/") for segment in source.exclude}
    wanted: dict[str, str] = {}
    for path, blob in repository.files(commit):
        is_markdown = path.lower().endswith((".md", ".mdx"))
        if not (is_markdown and path.startswith(roots) and excluded.isdisjoint(path.split("/"))):
            continue
        if (seen := known.documents.get(path)) and seen.version == blob:
            yield Unchanged(path)
        elif 0 < source.max_downloads <= len(wanted):
            yield Deferred(path)
        else:
            wanted[path] = blob
    site = source.url.rstrip("/").removesuffix(".git")
    for (path, blob), body in zip(wanted.items(), repository.bodies(list(wanted.values())), strict=True):
        url = f"{site}/blob/{commit}/{quote(path)}"
        if body is None:
            yield Failed(path, f"it is over the limit of {MAX_FILE:,} bytes", url, blob)
        else:
            yield Fetched(path, body, url, version=blob)


def _supervise(git: subprocess.Popen[bytes], outputs: list[IO[bytes]], limit: int) -> None:
    """Wait for git, and kill it if it takes too long or writes too much."""
    deadline = time.monotonic() + TIMEOUT
    try:
        while git.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                git.wait(0.05)
            if sum(os.fstat(output.fileno()).st_size for output in outputs) > limit:
                raise FeedError(
                    f"the repository's listing is over the limit of {limit // 2**20} MiB; watch another"
                )
            if time.monotonic() > deadline:
                raise FeedError("the repository did not answer in time; try again later")
    finally:
        git.kill()
