"""Made-up articles, and GDELT's DOC API on a stand-in."""

import itertools

from tocsin._core.clock import to_datetime, to_epoch

_numbers = itertools.count(1)


def article(seen="2025-03-03T11:45:00Z", **fields):
    """`seen` is ISO 8601 or an epoch; other keywords replace the article's fields."""
    number = next(_numbers)
    return {
        "url": f"https://www.harbour-post.example/{number}",
        "url_mobile": "",
        "title": f"Dockers walk out for day {number}",
        "seendate": f"{to_datetime(to_epoch(seen) if isinstance(seen, str) else seen):%Y%m%dT%H%M%SZ}",
        "socialimage": "",
        "domain": "harbour-post.example",
        "language": "English",
        "sourcecountry": "Kenya",
    } | fields


class Feed:
    """Answers with the first of `articles` in the window. `by_query` holds lists for certain queries."""

    path = "/api/v2/doc/doc"

    def __init__(self, stand_in):
        self.articles, self.by_query = [], {}
        self.indexed_until = None  # an epoch; later articles cannot be found yet
        self.ignores = set()  # parameters; GDELT ignores `enddatetime` on recent windows
        self.config = f'doc_url = "{stand_in.url}{self.path}"\n'  # belongs under [sources.gdelt]
        stand_in.routes[self.path] = self.answer

    def answer(self, request):
        query = {"enddatetime": "9", "sort": "datedesc"}
        query |= {name: value for name, value in request.query.items() if name not in self.ignores}
        if self.indexed_until:
            query["enddatetime"] = min(
                query["enddatetime"], f"{to_datetime(self.indexed_until):%Y%m%d%H%M%S}"
            )
        found = [
            each
            for each in self.by_query.get(query["query"], self.articles)
            if query["startdatetime"] <= each["seendate"].replace("T", "")[:14] <= query["enddatetime"]
        ]
        found.sort(key=lambda each: each["seendate"], reverse=query["sort"] == "datedesc")
        return {"articles": found[: int(query["maxrecords"])]} if found else {}
