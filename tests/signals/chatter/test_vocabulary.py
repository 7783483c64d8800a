import json

import pytest

from tests.support import program
from tocsin.errors import ConfigError
from tocsin.geo import countries
from tocsin.signals.chatter import gazetteer, matcher, vocabulary

BUNDLED = [vocabulary.read(path) for path in vocabulary.files(None)]


def test_every_alias_and_demonym_resolves():
    tables = [table for each in BUNDLED for table in (each.places.aliases, each.places.demonyms)]
    wanted = {
        alias: gazetteer.resolve(target)
        for table in tables
        for target, entries in table.items()
        for alias in vocabulary.keys(entries)
    }
    match = matcher.load().match
    assert len(wanted) > 300
    assert {alias: match(alias).place for alias in wanted} == wanted


def test_every_keyword_names_its_topic():
    wanted = {
        keyword: name
        for each in BUNDLED
        for name, topic in each.topics.items()
        for keyword in vocabulary.keys([*topic.words, *topic.figurative, *topic.loose])
    }
    match = matcher.load().match
    assert {keyword: match(f"{keyword} in Nepal").topic for keyword in wanted} == wanted


def test_every_country_is_found_by_name_but_three_that_are_mostly_people():
    match = matcher.load().match
    found = {code: match(f"Flooding in {name}").place for code, name in countries.names().items()}
    assert {code for code, place in found.items() if not place or place.area != code} == {"TCD", "JOR", "GEO"}


def test_a_name_stands_for_one_place():
    places = {place for name in gazetteer.Gazetteer([]).names.values.values() for place in name.places}
    assert len({place.name for place in places}) == len(places) > 35_000


def test_the_command_uses_the_users_vocabulary_and_answers_every_line(tmp_path):
    (tmp_path / "chatter").mkdir()
    (tmp_path / "chatter" / "mine.toml").write_text(
        '\ufeff[topics.flood]\nwords = ["inundación", "наводнение"]\n[topics.heat]\nwords = ["heat wave+"]\n'
        '[places]\nnever = ["lagos"]\n[places.aliases]\n"Chicago, USA" = ["windy city"]\nTCD = ["chad"]\n',
        "utf-8",
    )
    lines = (
        "Inundación en Quito\r\n\nHeat waves in the Windy City\nChad: наводнение\nriot\u2028police in Lagos\n"
    )
    done = program.run(
        "--data", tmp_path, "chatter", "explain", "--format", "jsonl", input=lines.encode() + b"\xff Peru"
    )
    assert done.returncode == 0

    rows = [
        (row["place"], row["country_iso"], row["topic"]) for row in map(json.loads, done.stdout.splitlines())
    ]
    assert rows == [
        ("Quito", "ECU", "flood"),
        (None, None, None),
        ("Chicago", "USA", "heat"),
        ("Chad", "TCD", "flood"),
        (None, None, "unrest"),
        ("Peru", "PER", None),
    ]
    assert [path.name for path in tmp_path.iterdir()] == ["chatter"]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b'[places.aliases]\n"Atlantis, GRC" = ["lost city"]', "'Atlantis, GRC', which is no bundled place"),
        (b'[topics.heat]\nword = ["heat"]', "mine.toml: .*`word`"),
        (b'[topics.heat]\nwords = ["!"]', "mine.toml: .*words"),
        (b"[topics", "mine.toml: .*correct it"),
        ("# é".encode("cp1252"), "mine.toml is not UTF-8"),
    ],
)
def test_a_mistake_in_a_vocabulary_file_is_named(tmp_path, content, complaint):
    (tmp_path / "chatter").mkdir()
    (tmp_path / "chatter" / "mine.toml").write_bytes(content)
    with pytest.raises(ConfigError, match=complaint):
        matcher.load(tmp_path)
