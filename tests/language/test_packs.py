import tomllib

from tests.notices.reading.examples import clock, context, read
from tocsin.notices.rules import words

GERMAN = """
[words]
common = "am von bis ist die der"
glue = "die der in"
joints = "und"
titles = "nr"
abbreviations = ""
links = []
issuers = []

[time]
month_first_zones = []
twelve_hour_clock = false
ordinal = "ten"
before_day = ["am"]
months = ["januar", "februar", "märz"]
weekdays = ["montag", "dienstag"]
each_weekday = []
counts = {}
words = {filler = ["am"], from = ["von"], until = ["bis"], oclock = ["uhr"]}

[roles]
effect = ["kein wasser"]
detour = ["umleitung*"]

[topics]
water = ["wasser*"]

[signs]
business = ["stellenanzeige"]
"""


def test_a_third_language_needs_only_a_pack(monkeypatch):
    packs = words.languages() | {"de": words.NoticeWords(tomllib.loads(GERMAN))}
    monkeypatch.setattr(words, "languages", lambda: packs)
    text = "Am 12. März ist von 9 bis 17 Uhr kein Wasser in der Mill Lane. Umleitung: Oak Street."
    ((_, categories, extraction),) = read(text, context())
    (site,) = extraction.sites
    assert (categories, site.place.label) == (["water"], "Mill Lane")
    assert [(clock(p.start), clock(p.end)) for p in site.periods] == [("03-12 09:00", "03-12 17:00")]
