"""Where a run gets its bytes: each source's reader, the catalog, and documents as they once were."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from tocsin.errors import FeedError
from tocsin.watch import git, markdown
from tocsin.watch.catalog import loader
from tocsin.watch.document import Content, parse_content
from tocsin.watch.git import Repository
from tocsin.watch.listing import Failed, Fetched, Known, Listing, Reader
from tocsin.watch.source import Source, check_address
from tocsin.watch.store.documents import Body


@dataclass(frozen=True)
class Fetcher:
    """Offline, only what is on this machine is read."""

    cache: Path
    read_web: Reader
    offline: bool = False

    def listing(self, source: Source, known: Known) -> Listing:
        self._check(source.url)
        if source.type == "git":
            return git.read(source, known, Repository(self.cache, source.url))
        return self.read_web(source, known)

    def catalog(self, location: str) -> list[loader.Program]:
        self._check(loader.address_of(location))
        return loader.load(location)

    def bodies(
        self, source: Source, revisions: Sequence[tuple[str | None, Body | None]]
    ) -> list[Body | None]:
        """Those that were not kept come from the git cache, while it has them."""
        blobs = [blob for blob, body in revisions if blob and not body]
        cached: dict[str | None, Body] = {}
        with suppress(FeedError):
            bodies = Repository(self.cache, source.url, offline=self.offline).bodies(blobs)
            for blob, body in zip(blobs, bodies, strict=True):
                if body is not None:
                    cached[blob] = Body(markdown.normalise(body))
        return [body or cached.get(blob) for blob, body in revisions]

    def _check(self, location: str) -> None:
        check_address(location)
        is_file = location.startswith(("/", "file:"))
        if (
            self.offline
            and not is_file
            and urlsplit(location).hostname not in ("localhost", "127.0.0.1", "::1")
        ):
            raise FeedError("nothing is fetched offline; leave out --offline, or `offline` in tocsin.toml")


# JOINED: What a source would read, for whoever is about to add it.


SAMPLES = 5
_SAMPLE_LENGTH = 4000


class Sample(Struct, frozen=True):
    path: str
    url: str
    parse_status: str
    title: str = ""
    text: str = ""
    error: str = ""


class Preview(Struct, frozen=True):
    source: Source
    total: int  # documents listed
    documents: list[Sample]  # the first few


def preview(source: Source, fetcher: Fetcher) -> Preview:
    total, samples = 0, list[Sample]()
    listing = fetcher.listing(replace(source, max_downloads=SAMPLES), Known())
    if listing.fault:
        raise FeedError(listing.fault)
    for entry in listing.entries:
        total += 1
        if len(samples) < SAMPLES and isinstance(entry, Fetched | Failed):
            samples.append(_sample(parse_content(entry, source) if isinstance(entry, Fetched) else entry))
    return Preview(source, total, samples)


def _sample(read: Content | Failed) -> Sample:
    if isinstance(read, Failed):
        return Sample(read.path, read.url, "parse_failed", error=read.error)
    status = "ok" if read.is_accepted else "ignored"
    return Sample(read.entry.path, read.entry.url, status, read.title, read.text[:_SAMPLE_LENGTH])
