import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import program
from tocsin.errors import ConfigError
from tocsin.watch.catalog import loader
from tocsin.watch.catalog.matcher import Matcher
from tocsin.watch.catalog.records import Program


def catalog(owners, *, has_degrees=True):
    """The keys are `code` or `code: full name`; the values, names with semicolons between."""
    return [
        Program(
            id=f"{name}@{code}" if code else name,
            name=name,
            owner=code,
            owner_name=full,
            degree=("PhD" if "PhD" in name else "Master") if has_degrees else None,
        )
        for owner, names in owners.items()
        for code, _, full in [owner.partition(": ")]
        for name in names.split("; ")
    ]


PROGRAMS = catalog(
    {
        "Stanford": "MSCS; CS PhD; MSEE; MSIS; MS Learning Design and Technology",
        "EPFL": "MSCS",
        "Yale": "1-Year MSCS; 2-Year MSCS",
        "UIUC": "MCS; MSCS; ECE MEng; MSCE",
        "NYU": "Courant MSCS; Tandon MSCS",
        "Penn": "MSCS; MBA",
        "UW": "MSCS",
        "UW-Madison": "MSCS",
        "UVA": "MSCS",
        "Amsterdam": "MSc CS",
        "TAMU": "MSCS",
        "Rice": "MSCS; Physics PhD; Sound Studies (Evening)",
        "CMU": "MHCI; MSPPM; MSECE",
        "Nørre: Nørre Fjord Technical University": "Marine Robotics MSc",
    }
)
PRODUCTS = catalog(
    {
        "Acme Corp": "Anvil 200; Anvil 200 Pro; Anvil 300; Rocket Skates; Giant Magnet",
        "Globex": "Rocket Skates; Rice Cooker; Key Master 3; Nimbus X5; Nimbus X5+",
        "": "C; C++; C#; PostgreSQL; Node.js; Amazon Web Services; Redis; 红楼梦; Война и мир",
    },
    has_degrees=False,
)


@pytest.fixture(scope="module")
def matcher():
    return Matcher(PROGRAMS)


@pytest.fixture(scope="module")
def shop():
    return Matcher(PRODUCTS)


def confident(match):
    return match.matched_program_id if match.status == "high_confidence" else None


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("docs/MSCS@Stanford.md", "MSCS@Stanford"),
        ("UIUC Master of Computer Science (MCS).md", "MCS@UIUC"),
        ("yale_two_year_ms_cs.md", "2-Year MSCS@Yale"),
        ("Rice MS in Computer Science (MSCS).md", "MSCS@Rice"),
        ("docs/A+/stanford mscs.md", "MSCS@Stanford"),
        ("schools/stanford/mscs.md", "MSCS@Stanford"),
        ("stanford/ms-cs/index.mdx", "MSCS@Stanford"),
        ("mscs/stanford.md", "MSCS@Stanford"),
        ("phd/stanford/computer-science.md", "CS PhD@Stanford"),
        ("_posts/2024-03-15-stanford-mscs-review.md", "MSCS@Stanford"),
        ("03_Stanford_MSEE_24Fall.MD", "MSEE@Stanford"),
        ("https://example.org/Stanford%20EE/", "MSEE@Stanford"),
        ("Stanford LDT.md", "MS Learning Design and Technology@Stanford"),
        ("Stanford CS.md", "MSCS@Stanford"),
        ("斯坦福大学计算机硕士就读体验.md", "MSCS@Stanford"),
        ("UIUC MCS.md", "MCS@UIUC"),
        ("MSCS@NYU Tandon.md", "Tandon MSCS@NYU"),
        ("wharton-mba-upenn.md", "MBA@Penn"),
        ("uw-madison-mscs.md", "MSCS@UW-Madison"),
        ("Texas A&M MSCS.md", "MSCS@TAMU"),
        ("Rice Sound Studies.md", "Sound Studies (Evening)@Rice"),
        ("NFTU marine robotics.md", "Marine Robotics MSc@Nørre"),
        ("EPFL MSDH.md", None),
        ("UIUC CS.md", None),
        ("UIUC MSECE.md", None),
        ("CMU MSCE.md", None),
        ("NYU MSCS.md", None),
        ("Penn State MSCS.md", None),
        ("Missouri-Stanford MSCS.md", None),
        ("western-rice-mscs.md", None),
        ("MSCS Yale Nebraska.md", None),
        ("Surviving Stanford MSCS.md", "MSCS@Stanford"),
        ("UW Bothell MSCS.md", None),
        ("Rice Physics.md", None),
        ("Rice CS PhD.md", None),
        ("Rice Online MSCS.md", None),
        ("Rice Climate Science.md", None),
        ("MSCS@Nowhere.md", None),
        ("stanford-vs-epfl-mscs.md", None),
        ("why-stanford-is-wonderful.md", None),
    ],
)
def test_paths(matcher, path, expected):
    assert confident(matcher.match(path, "", "")) == expected


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Master of Science in Computer Science - École polytechnique fédérale de Lausanne", "MSCS@EPFL"),
        ("Ph.D. in Computer Science at Stanford University", "CS PhD@Stanford"),
        ("Stanford's M.S. in Electrical Engineering: what I wish I had known", "MSEE@Stanford"),
        ("Carnegie Mellon: Master of Human-Computer Interaction", "MHCI@CMU"),
        ("CMU MS in Public Policy & Management", "MSPPM@CMU"),
        ("Two years in the Rice MSCS (2021-2023)", "MSCS@Rice"),
        ("How to choose a school", None),
    ],
)
def test_titles(matcher, title, expected):
    assert confident(matcher.match("posts/8812.md", title, "")) == expected


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("EPFL MSCS.md", "Stanford MSCS is dearer. Stanford MSCS is sunnier.", "MSCS@EPFL"),
        ("EPFL MSDH.md", "Unlike EPFL MSCS, it is small.", None),
        ("guide.md", "Stanford MSCS takes few.", None),
        ("MSCS@Nowhere.md", "Stanford is nearby.", None),
        ("mscs.md", "At Stanford the terms are short.", "MSCS@Stanford"),
        ("Stanford CS.md", "The CS PhD takes five years.", "CS PhD@Stanford"),
        ("Stanford CS.md", f"{'Lectures are large. ' * 8}Few go on to the CS PhD.", "MSCS@Stanford"),
        ("UvA CS.md", "The University of Amsterdam teaches in English.", "MSc CS@Amsterdam"),
    ],
)
def test_the_text_settles_only_what_is_left_open(matcher, path, text, expected):
    assert confident(matcher.match(path, "", text)) == expected


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("reviews/acme-anvil-200-review.md", "", "Anvil 200@Acme Corp"),
        ("acme/anvil200-pro.md", "", "Anvil 200 Pro@Acme Corp"),
        ("globex/rocket-skates/README.md", "", "Rocket Skates@Globex"),
        ("globex-rice-cooker-cleaning.md", "", "Rice Cooker@Globex"),
        ("Globex Key Master 3.md", "", "Key Master 3@Globex"),
        ("Globex Nimbus X5+.md", "", "Nimbus X5+@Globex"),
        ("giant-magnet-teardown.md", "Acme sent us one.", "Giant Magnet@Acme Corp"),
        ("languages/C++.md", "", "C++"),
        ("languages/C%23.md", "", "C#"),
        ("languages/c.md", "", "C"),
        ("installing-postgresql.md", "", "PostgreSQL"),
        ("nodejs.md", "", "Node.js"),
        ("cloud/aws.md", "", "Amazon Web Services"),
        ("读红楼梦有感.md", "", "红楼梦"),
        ("книги/война-и-мир.md", "", "Война и мир"),
        ("giant-magnet.md", "", None),
        ("acme-anvil-400.md", "", None),
        ("acme-anvil-300-xl.md", "", None),
        ("acme-anvil-300-pro.md", "", None),
        ("rocket-skates.md", "", None),
        ("redis-vs-postgresql.md", "", None),
        ("another-wet-sunday.md", "", None),
    ],
)
def test_other_catalogs(shop, path, text, expected):
    assert confident(shop.match(path, "", text)) == expected


def test_a_tie_goes_to_review_with_its_rival(matcher):
    match = matcher.match("NYU MSCS.md", "", "")
    assert (match.status, match.matched_program_id) == ("needs_review", "Courant MSCS@NYU")
    assert [each.program_id for each in match.alternatives] == ["Tandon MSCS@NYU"]
    assert match.reasons[-1] == "Tandon MSCS@NYU fits as well"


def test_an_acronym_of_two_owners_names_neither():
    makers = {"North Sea Tools": "Anvil", "New Steel Traders": "Anvil", "Old Iron Works": "Anvil"}
    matcher = Matcher(catalog(makers, has_degrees=False))
    assert confident(matcher.match("NST anvil.md", "", "")) is None
    assert confident(matcher.match("OIW anvil.md", "", "")) == "Anvil@Old Iron Works"


def test_the_order_of_words_counts_where_it_tells_entries_apart():
    matcher = Matcher(catalog({"": "Dog Bites Man; Man Bites Dog; Red Wine"}, has_degrees=False))
    assert confident(matcher.match("man-bites-dog.md", "", "")) == "Man Bites Dog"
    assert confident(matcher.match("Wine, red.md", "", "")) == "Red Wine"


@pytest.mark.parametrize(
    ("owner", "name"), [("Stanford", "MSCS"), ("Fjord College", "MSCS"), ("Fjord", "CS MSc")]
)
def test_degrees_are_understood_without_their_column(owner, name):
    matcher = Matcher(catalog({owner: name}, has_degrees=False))
    assert confident(matcher.match(f"{owner}/ms-computer-science.md", "", "")) == f"{name}@{owner}"


def test_a_conflicting_code_is_not_even_suggested(matcher):
    match = matcher.match("EPFL MSDH.md", "", "")
    assert (match.status, match.matched_program_id, match.alternatives) == ("unmatched", None, ())


@pytest.mark.parametrize(
    ("high", "low", "status"),
    [("0.95", "", "needs_review"), ("0.99", "0.95", "unmatched"), ("nan", "often", "high_confidence")],
)
def test_thresholds(monkeypatch, matcher, high, low, status):
    monkeypatch.setenv("HIGH_CONFIDENCE", high)
    monkeypatch.setenv("LOW_CONFIDENCE", low)
    other = Matcher(PROGRAMS)
    assert other.match("Stanford CS.md", "", "").status == status
    assert (other.fingerprint == matcher.fingerprint) == (status == "high_confidence")


def test_the_fingerprint_follows_the_catalog_but_not_its_order(matcher):
    assert Matcher(PROGRAMS[::-1]).fingerprint == matcher.fingerprint != Matcher(PROGRAMS[1:]).fingerprint


def test_users_extend_the_vocabulary(tmp_path, matcher):
    (file := tmp_path / "matching" / "mine.toml").parent.mkdir()
    file.write_text('owners = ["Stanford, The Farm"]\nsubjects = ["Informatique, Computer Science"]')
    extended = Matcher(PROGRAMS, tmp_path)
    assert extended.fingerprint != matcher.fingerprint
    for path in ("the-farm-ms-informatique.md", "斯坦福 MSCS.md", "Stanford University MSCS.md"):
        assert confident(extended.match(path, "", "")) == "MSCS@Stanford"

    file.write_text("schools = []")
    with pytest.raises(ConfigError, match=r"mine\.toml.*schools"):
        Matcher(PROGRAMS, tmp_path)


WORDS = st.sampled_from(["Stanford", "NYU", "UIUC", "MSCS", "CS", "PhD", "EE", "/", "(", "硕士", "2024"])
TEXTS = st.lists(WORDS | st.text(max_size=4), max_size=6).map(" ".join)


@given(TEXTS, TEXTS, TEXTS)
def test_any_document_gets_a_consistent_verdict(matcher, path, title, text):
    match = matcher.match(path, title, text)
    scores = [match.confidence, *(each.confidence for each in match.alternatives)]
    assert (
        scores == sorted(scores, reverse=True) and len(scores) <= 5 and 0 <= scores[-1] <= scores[0] <= 0.99
    )
    assert (match.matched_program_id is None) == (match.status == "unmatched") == (match.confidence < 0.45)
    assert (match.status == "high_confidence") == (match.confidence >= 0.72)


def test_the_command(tmp_path):
    (file := tmp_path / "catalog.csv").write_text("School,Program\nStanford,MSCS\n")

    def run(lines):
        words = ["watch", "match", "--catalog", file, "--format", "jsonl"]
        return program.run("--data", tmp_path, *words, input=lines)

    done = run('{"title": "Stanford MSCS", "text": null}\n\n{"path": "faq.md"}\n')
    rows = [(row["matched_program_id"], row["status"]) for row in map(json.loads, done.stdout.splitlines())]
    assert rows == [("MSCS@Stanford", "high_confidence"), (None, "unmatched")]
    assert run("Stanford MSCS\n").stderr.startswith("tocsin: line 1 is no document")


@pytest.mark.recorded
def test_real_documents(recordings):
    matcher = Matcher(loader.load(str(recordings / "catalog/programs.json")))
    cases = list(map(json.loads, (recordings / "catalog/documents.jsonl").read_bytes().splitlines()))
    found = [(confident(matcher.match(c["path"], c["title"], c["text"])), c["accept"]) for c in cases]
    right = [match in accepted for match, accepted in found if match]
    assert sum(right) >= 0.97 * len(right)
    assert sum(right) >= 0.85 * sum(bool(accepted[0]) for _, accepted in found)
