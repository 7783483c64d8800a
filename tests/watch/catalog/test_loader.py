import hashlib
import json

import pytest
import xlsxwriter

from tests.support import opensist
from tests.support.standin import Reply
from tocsin.errors import FeedError, InputError, TocsinError
from tocsin.watch.catalog import loader
from tocsin.watch.catalog.records import Program

ANVIL = Program(id="007", name="Anvil", owner="Acme", aliases=("Old Faithful", "A-1"))
ROW = {"id": "007", "name": "Anvil", "maker": "Acme", "aliases": ["Old Faithful", "A-1"]}


@pytest.fixture
def load(tmp_path):
    def saved(content):
        (path := tmp_path / "catalog").write_text(
            content if isinstance(content, str) else json.dumps(content)
        )
        return loader.load(str(path))

    return saved


@pytest.fixture
def backend(stand_in, monkeypatch):
    return opensist.Backend(stand_in, monkeypatch)


@pytest.mark.parametrize(
    "content",
    [
        "id,name,owner,aliases\n007,Anvil,Acme,Old Faithful; A-1\n",
        "Stock list\n\nSKU;Product Name;BRAND;Also known as\n007; Anvil ;Acme;Old Faithful, A-1\n;;;\n",
        [ROW, ROW],
        {"products": [ROW]},
    ],
)
def test_shapes_of_file(load, content):
    assert load(content) == [ANVIL]


def test_a_workbook(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "catalog.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(1, 0, ["Code", "Title", "Vendor", "Aliases"])
        sheet.write_row(2, 0, ["007", "Anvil", "Acme", "Old Faithful|A-1"])
    assert loader.load(str(path)) == [ANVIL]


def test_an_address(stand_in):
    stand_in.routes["/catalog.json"] = [ROW]
    assert loader.load(f"{stand_in.url}/catalog.json") == [ANVIL]


@pytest.mark.parametrize("content", ["Name\nAnvil, large\nMagnet\n", ["Anvil, large", "Magnet"]])
def test_names_alone(load, content):
    assert [(each.id, each.name) for each in load(content)] == [("Anvil, large",) * 2, ("Magnet",) * 2]


def test_a_saved_reply_of_the_backend(load):
    (program,) = load({"data": {"Rice": [{"Program": "MCS", "Region": ["US"]}]}})
    assert program == Program(id="MCS@Rice", name="MCS", owner="Rice", regions=("US",))


def test_the_degree_tells_namesakes_without_ids_apart(load):
    found = load("School,Program,Degree\nRice,Physics,MS\nRice,Physics,PhD\nRice,Music,MA\n")
    assert [each.id for each in found] == ["Physics@Rice (MS)", "Physics@Rice (PhD)", "Music@Rice"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("id,name\n", "no entries"),
        ("colour,size\nred,2\n", "no column is called name"),
        ("id,name,owner\n1,Anvil, large,Acme\n", "row 2 has more cells"),
        ("id,name\n1,Anvil\n1,Magnet\n", "Anvil and Magnet have the same id"),
    ],
)
def test_faulty_files(load, content, cause):
    with pytest.raises(InputError, match=cause):
        load(content)


def test_the_backend(backend, stand_in, monkeypatch):
    monkeypatch.setenv("OPENSIST_API_ROOT", f"{stand_in.url}/")
    monkeypatch.setenv("OPENSIST_COOKIE", "session=secret")
    backend.programs = {
        "Rice": [{"Program": "MCS", "Region": None}, {"ProgramID": "nameless"}],
        "Yale": [opensist.entry(f"P{number}", "Yale") for number in range(60)],
    }
    backend.descriptions = {"P59@Yale": " # Text\r\n"}

    first, *_, last = found = loader.load("opensist")
    assert (len(found), first) == (61, Program(id="MCS@Rice", name="MCS", owner="Rice"))
    assert (last.degree, last.regions, last.target_majors) == ("Master", ("US",), ("CS",))
    assert last.description_hash == hashlib.sha256(b" # Text\r\n").hexdigest()
    assert [(each.method, each.headers["Cookie"]) for each in stand_in.requests] == [
        ("POST", "session=secret")
    ] * 3


@pytest.mark.parametrize("route", [opensist.LIST, opensist.DESCRIPTIONS])
@pytest.mark.parametrize("reply", [{"success": False}, {"data": None}, "<html>", Reply("secret", 401)])
def test_a_reply_without_data_is_a_failure(backend, stand_in, route, reply):
    backend.programs = {"Rice": [opensist.entry("MCS", "Rice")]}
    stand_in.routes[route] = reply
    with pytest.raises(FeedError, match="OPENSIST_COOKIE") as raised:
        loader.load("opensist")
    assert "secret" not in str(raised.value)


def test_a_broken_cookie_is_not_repeated(backend, monkeypatch):
    monkeypatch.setenv("OPENSIST_COOKIE", "session=secret\nmore")
    with pytest.raises(TocsinError, match="copy it again") as raised:
        loader.load("opensist")
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(("ids", "read"), [(("1.0", "2.0"), ["1", "2"]), (("1.0", "1.1"), ["1.0", "1.1"])])
def test_ids_saved_as_floats_are_the_same_ids(load, ids, read):
    assert [program.id for program in load(f"id,name\n{ids[0]},Anvil\n{ids[1]},Rocket\n")] == read
