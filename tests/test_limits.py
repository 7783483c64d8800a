"""Small inputs that ask for far too much are refused. Each limit is in docs/reference/limits.md."""

import gzip
import io
import json
import math
import socket
import struct
import sys
import threading
import tracemalloc
import unicodedata
import zipfile
from contextlib import contextmanager, suppress
from functools import partial

import polars as pl
import pytest

from tests.support import town
from tests.support.repository import Repository
from tests.support.standin import Reply
from tocsin import documents
from tocsin._core import http
from tocsin._core.confinement import ResourceLimits, run_confined
from tocsin.documents import Document
from tocsin.errors import FeedError, InputError
from tocsin.formats import html
from tocsin.formats import text as article
from tocsin.formats.tables import detection
from tocsin.notices.intake import files as intake
from tocsin.notices.rules import layout
from tocsin.signals.sources import gdacs
from tocsin.streets.importers import osm
from tocsin.streets.importers.city import CitySpec, add_city
from tocsin.watch import git, source
from tocsin.watch.catalog import loader
from tocsin.watch.crawler import feeds

MIB = 2**20
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the caps")


@contextmanager
def within(mebibytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < mebibytes * MIB
    finally:
        tracemalloc.stop()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def cells(data):
    (table,) = detection.find_tables(Document("table", data), lambda table: len(table.header))
    return table.read({"first": 0})


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_every_way_of_packing_is_read(method):
    content = b"".join(b"%d\n" % number for number in range(9000))
    members = documents.unpack(Document("a.zip", zipped({"a": content, "b": b""}, method)))
    assert [member.data for member in members] == [content, b""]


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_a_member_that_lies_about_its_size_is_not_inflated(method):
    data = bytearray(zipped({"a.csv": bytes(16 * MIB)}, method))
    struct.pack_into("<I", data, data.rindex(b"PK\1\2") + 24, 100)
    with within(8), pytest.raises(InputError, match="damaged"):
        documents.unpack(Document("a.zip", bytes(data)))


def test_a_stream_without_an_end_is_refused():
    class Endless(io.RawIOBase):
        def readable(self):
            return True

        def readinto(self, buffer):
            buffer[:] = bytes(len(buffer))
            return len(buffer)

    with pytest.raises(InputError, match="line 1 is over the limit of 4 MiB"):
        next(documents.read_lines(io.BufferedReader(Endless())))
    with pytest.raises(InputError, match="over the limit of 1 MiB"):
        documents.read_stream(io.BufferedReader(Endless()), MIB)


@on_linux
@pytest.mark.parametrize("job", [partial(bytearray, 300 * MIB), partial(sum, range(10**12))])
def test_a_confined_job_ends_at_its_cap(job):
    with pytest.raises(InputError, match="it cannot be read within the limit of 100 MiB and 1 seconds; stop"):
        run_confined(job, ResourceLimits(100, 1), "it", "stop")


@on_linux
def test_a_far_cell_in_a_sheet_that_states_no_extent():
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = f'<Relationships><Relationship Id="r" Type="{kind}/%s" Target="%s"/></Relationships>'

    def book(corner):
        rows = "".join(f'<row><c r="{cell}"><v>1</v></c></row>' for cell in ("A1", corner))
        sheets = '<sheets><sheet name="a" sheetId="1" r:id="r"/></sheets>'
        return zipped(
            {
                "_rels/.rels": link % ("officeDocument", "xl/workbook.xml"),
                "xl/workbook.xml": f'<workbook xmlns:r="{kind}">{sheets}</workbook>',
                "xl/_rels/workbook.xml.rels": link % ("worksheet", "worksheets/a.xml"),
                "xl/worksheets/a.xml": f"<worksheet><sheetData>{rows}</sheetData></worksheet>",
            }
        )

    assert cells(book("B2")).columns
    with pytest.raises(InputError, match="workbook cannot be read within the limit"):
        cells(book("XFD1048576"))


def test_a_long_value_that_parquet_stores_once():
    pl.select(title=pl.repeat("a" * 30_000, 10_000)).write_parquet(file := io.BytesIO(), statistics=False)
    with pytest.raises(InputError, match="unpacks to over 256 MiB"):
        cells(file.getvalue())


def test_objects_inside_a_row_count_towards_its_width():
    inner = {str(number): 1 for number in range(1500)}
    with pytest.raises(InputError, match="over 2,000 different keys"):
        cells(json.dumps([{"a": inner, "b": inner}]).encode())


def test_a_character_reference_too_long_to_be_a_number():
    batch = gdacs.normalise_rss(f'<rss version="2.0"><item><title>&#{"9" * 5000};</title></item></rss>')
    assert batch.failures.height == 1


def test_millions_of_empty_lines():
    with pytest.raises(InputError, match="most of them empty"):
        cells(b"a,b\n" + b"\n" * 2_000_001 + b"1,2")


@on_linux
def test_a_tag_with_no_end_of_attributes(monkeypatch):
    monkeypatch.setattr(html, "CAP", ResourceLimits(seconds=1))
    with pytest.raises(InputError, match="page cannot be read within the limit"):
        html.read("<p " + " ".join(f"a{n}" for n in range(400_000)) + ">")


def test_a_large_page_reads_as_a_small_one_does():
    page = "<h1>Water off</h1><p>On <a href=/oak>Oak Street</a>"
    padded = page + "<i></i>" * 5000
    assert html.read(padded) == html.read(page)
    assert [link[:2] for link in html.read_index(padded).links] == [("/oak", "Oak Street")]
    with pytest.raises(InputError, match="not a CSS selector"):
        html.read(padded, "[")


def test_a_pile_of_accents_is_sorted_in_pieces(monkeypatch):
    sizes, normalize = [], unicodedata.normalize
    monkeypatch.setattr(
        unicodedata, "normalize", lambda form, text: sizes.append(len(text)) or normalize(form, text)
    )
    tidied = article.tidy("q" + "\u0301\u0316" * 5000 + " cafe\u0301")
    assert max(sizes) < 300 and tidied.endswith(" café")


def test_a_long_header_is_not_repeated_in_every_row():
    table = "a" * 1000 + "|b|c\n" + "1|2|3\n" * 100
    assert len(layout.plain_text(table)) < 2 * len(table)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([{"text": "x"}] * 101, "100 notices"),
        ({"location": "a" * 10**6, "features": [{"properties": {"text": "x"}}] * 70}, "together are over"),
    ],
)
def test_a_file_of_too_many_notices(monkeypatch, content, message):
    monkeypatch.setattr(intake, "MAX_ROWS", 100)
    with pytest.raises(InputError, match=message):
        intake.read(Document("a.json", json.dumps(content).encode()), town.city())


@contextmanager
def sending(start, again, pause):
    """A server whose one reply has no end."""

    def answer():
        with suppress(OSError), listener.accept()[0] as client:
            client.recv(2**16)
            client.sendall(start)
            while not done.wait(pause):
                client.sendall(again)

    done = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            done.set()


OK = b"HTTP/1.1 200 OK\r\n"
PACKED = OK + b"Content-Encoding: gzip\r\n\r\n" + gzip.compress(b"a", mtime=0)


@pytest.mark.parametrize(
    ("start", "again"),
    [(OK + b"A: ", b"a"), (b"", b"HTTP/1.1 102 Processing\r\n\r\n"), (OK + b"\r\n", b"a"), (PACKED, b"a")],
    ids=["header", "interim", "body", "after-gzip"],
)
def test_a_drip_ends_at_the_deadline(start, again):
    with sending(start, again, 0.02) as url, http.Http() as client, pytest.raises(FeedError, match="in time"):
        client.get(url, timeout=0.2)


@pytest.mark.parametrize("start", [OK + b"\r\n", PACKED], ids=["body", "after-gzip"])
def test_a_flood_ends_at_the_limit(start):
    with (
        sending(start, bytes(2**16), 0) as url,
        http.Http() as client,
        pytest.raises(FeedError, match="limit"),
    ):
        client.get(url, limit=MIB)


def test_a_packed_reply_is_inflated_once_and_a_little_at_a_time(stand_in):
    once = gzip.compress(bytes(32 * MIB))
    stand_in.routes["/once"] = Reply(once, headers={"Content-Encoding": "gzip"})
    stand_in.routes["/twice"] = Reply(
        twice := gzip.compress(once), headers={"Content-Encoding": "gzip, gzip"}
    )
    with http.Http() as client:
        assert client.get(f"{stand_in.url}/once") == bytes(32 * MIB)
        with within(8):
            assert client.get(f"{stand_in.url}/twice") == twice
            with pytest.raises(FeedError, match="limit"):
                client.get(f"{stand_in.url}/once", limit=MIB)


@pytest.mark.parametrize(
    "host", ["a.example:65536", "a.example:0", "a.example:-1", "a.example:8o", "[::1]:99999"]
)
def test_an_impossible_port_is_refused_without_a_connection(monkeypatch, host):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: pytest.fail("a name was looked up"))
    for url, kind in ((f"https://{host}/", "page"), (f"ssh://{host}/a.git", "git")):
        with pytest.raises(InputError, match="impossible host or port"):
            source.define({"name": "a", "url": url, "type": kind})
    with pytest.raises(InputError, match="impossible host or port"):
        loader.load(f"https://{host}/a.csv")


def entry(declarations, words):
    item = f"<item><guid>a</guid><description>{words}</description></item>"
    prolog = f'<?xml version="1.0"?>\n<!DOCTYPE rss [\n{declarations}\n]>\n'
    feed = f'{prolog}<rss version="2.0"><channel>{item}</channel></rss>'
    (link,) = feeds.read_page(
        http.Reply(200, "https://a.example", {}, feed.encode()), are_pages_read=False
    ).links.values()
    return link.text


def test_a_feed_has_only_its_short_entities_spelt_out(tmp_path):
    (file := tmp_path / "own.txt").write_text("private")
    laughs = "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 10}">' for n in range(9))
    declared = (
        f'<!ENTITY a0 "ha">{laughs}\n<!ENTITY big "{"x" * 9999}">\n<!ENTITY own SYSTEM "{file.as_uri()}">'
    )
    text = entry(declared, "&a0; &a9; &big; &own;")
    assert text.startswith("ha ") and len(text) < 30 and "private" not in text
    with pytest.raises(InputError, match="over the limit of 8 MiB"):
        entry(f'<!ENTITY a "{"x" * 100}">', "&a;" * 90_000)


def test_a_long_feed_is_read_whole():
    assert entry("", "word " * 10_000).split() == ["word"] * 10_000


def test_a_repository_that_lists_a_billion_files(tmp_path):
    remote = Repository(tmp_path / "remote")
    name = remote.git("hash-object", "-w", "--stdin", given=b"# A").decode().strip()
    for kind in ["100644 blob"] + ["040000 tree"] * 8:
        listing = "".join(f"{kind} {name}\t{'a' * 200}{n}.md\n" for n in range(10))
        name = remote.git("mktree", given=listing.encode()).decode().strip()
    commit = remote.git("-c", "user.name=A", "-c", "user.email=a@example.org", "commit-tree", "-m", "a", name)
    remote.git("update-ref", "refs/heads/main", commit.decode().strip())
    cached = git.Repository(tmp_path / "cache", str(remote.folder))
    with pytest.raises(FeedError, match="listing is over the limit"):
        next(cached.files(cached.update("")))


def test_a_repository_that_holds_one_file_too_many_times(tmp_path):
    (remote := Repository(tmp_path / "remote")).commit({"a.md": bytes(MIB)})
    cached = git.Repository(tmp_path / "cache", str(remote.folder))
    ((_, blob),) = cached.files(cached.update(""))
    with pytest.raises(FeedError, match="over the limit of 512 MiB"):
        next(cached.bodies([blob] * 513))


def test_an_extract_that_unpacks_without_end(tmp_path):
    (file := tmp_path / "a.osm.gz").write_bytes(
        gzip.compress(b'<osm version="0.6">') + gzip.compress(b" " * MIB) * 99
    )
    with pytest.raises(InputError, match="unpacks to over 64 MiB"):
        list(osm.read(file))


def test_an_area_whose_way_has_a_huge_id(tmp_path):
    nodes = "".join(f'<node id="{n}" lat="{n // 2}" lon="{n % 2}"/>' for n in (1, 2, 3))
    refs, id = "".join(f'<nd ref="{n}"/>' for n in (1, 2, 3, 1)), 9 * 10**18
    tags = '<tag k="type" v="multipolygon"/><tag k="name" v="A"/>'
    relation = f'<relation id="1"><member type="way" ref="{id}" role="outer"/>{tags}</relation>'
    (file := tmp_path / "a.osm").write_text(
        f'<osm version="0.6">{nodes}<way id="{id}">{refs}</way>{relation}</osm>'
    )
    assert [(tags["name"], shape.area) for tags, shape in osm.read(file)] == [("A", 0.5)]


@pytest.mark.parametrize("kind", ["Polygon", "LineString"])
def test_a_scribble_is_refused_and_a_figure_of_eight_is_not(tmp_path, kind):
    def drawn(turn):
        points = [town.at(300 * math.cos(n * turn), 300 * math.sin(2 * n * turn)) for n in [*range(999), 0]]
        geometry = {"type": kind, "coordinates": [points] if kind == "Polygon" else points}
        feature = {"type": "Feature", "geometry": geometry, "properties": {"text": "Water off"}}
        return town.save(tmp_path / "drawn.json", [feature])

    assert intake.read(documents.read(drawn(math.tau / 999)), town.city()).documents[0].ready.features
    with pytest.raises(InputError, match="crosses itself all over"):
        intake.read(documents.read(drawn(2)), town.city())
    with pytest.raises(InputError, match="crosses itself all over" if kind == "Polygon" else "no polygons"):
        add_city(
            tmp_path, "a", CitySpec("Europe/Rome", "en", town.files(tmp_path)["streets"], boundary=drawn(2))
        )


def test_a_name_as_long_as_a_book(tmp_path):
    line = {"type": "LineString", "coordinates": [town.at(0, 0), town.at(0, 100)]}
    file = town.save(
        tmp_path / "a.json", [{"type": "Feature", "geometry": line, "properties": {"name": "a" * 3000}}]
    )
    with pytest.raises(InputError, match="over the limit of 1,000 characters"):
        add_city(tmp_path, "a", CitySpec("Europe/Rome", "en", file))
    (file := tmp_path / "a.csv").write_text("name\n" + "a" * 3000)
    with pytest.raises(InputError, match="over the limit of 2,000 characters"):
        loader.load(str(file))
