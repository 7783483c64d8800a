"""The preset `sofia`, against stand-ins for its publishers."""

import json
from datetime import datetime

import pytest

from tests.support import town
from tests.support.standin import Reply
from tests.support.watching import about
from tocsin.app.notices import Notices
from tocsin.app.watch import Monitor
from tocsin.notices.listings import NoticeFilter
from tocsin.watch import presets
from tocsin_sofia import utilities

QUICK = {"delay": 0}


@pytest.fixture
def notices(tmp_path, clock):
    with Notices(tmp_path, clock) as notices:
        yield notices


def forecast(day, colour):
    cells = f'<td style="background-color: #{colour}">Gusts</td>'.join(["<td bgcolor=#00ff00></td>" * 2] * 2)
    return f"<p>прогноза за: {day}.03.2025<table><tr><td>Столична</td>{cells}</table>"


def test_the_sofia_preset(tmp_path, stand_in, clock, notices):
    def water(request):
        if request.headers.get("Referer") != "https://gispx.sofiyskavoda.bg/WebApp.InfoCenter/":
            return Reply(status=403)
        ring = [town.at(*corner) for corner in [(0, 0), (0, 99), (99, 99), (0, 0)]]
        times = {"START_": 1741071600000, "ALERTEND": 1741100400000, "LASTUPDATE": len(stand_in.requests)}
        attributes = {"OBJECTID": 7, "ALERTTYPE": "Burst", "LOCATION": request.query["where"]} | times
        return {"features": [{"attributes": attributes, "geometry": {"rings": [ring]}}]}

    def power(request):
        if request.headers.get("Referer") != "https://info.ermzapad.bg/webint/vok/avplan.php":
            return Reply(status=403)
        lon, lat = map(str, town.at(900, 0))
        cut = {"city_name": "Eastside", "begin_event": "04.03.2025 10:00", "end_event": "04.03.2025 11:30"}
        cuts = {str(n): cut | {"ceo": ceo, "lat": lat, "lon": lon} for n, ceo in enumerate(["SF_2", "SF_1"])}
        listed = "<li onclick=\"show_obstina('SOF15','SOF')\"><li onclick=\"show_obstina('PER32','PER')\">"
        return {None: listed, "SOF15": "\ufeff" + json.dumps(cuts)}[request.form.get("gm_obstina")]

    info = {"ContentItemId": "x", "Name": "Leak }", "FromDate": "2025-03-04T08:00:00", "UntilDate": None}
    script = f"var geoJsonString = '{json.dumps([town.spot(0, 800)])}'\nvar info = {json.dumps(info)}\n"
    layers = "/arcgis/rest/services/WSI_PUBLIC/InfoCenter_Public/MapServer"
    stand_in.routes |= {
        f"{layers}/2/query": water,
        f"{layers}/3/query": {"features": []},
        "/accidents-and-maintenance": f"<script>function parseAll() {{ {script} }}</script>",
        "/webint/vok/avplan.php": power,
        "/obshtini/index.php": forecast("04", "ff8000"),
    }
    town.add(tmp_path, "bg", "sofia")
    (tmp_path / "tocsin.toml").write_text("[notices.trust]\nsofia-weather = 0.7")
    with Monitor(tmp_path, clock, offline=True) as monitor:
        for each in presets.load("sofia").sources:
            url = f"{stand_in.url}/{each['url'].split('/', 3)[3]}"
            monitor.add({"preset": "sofia", "name": each["name"], "url": url, "options": QUICK})
        assert monitor.run().errors == []
        found = {
            each.source: (
                *each.categories,
                each.trust,
                "open" if each.span.open_ended else f"{each.span.end:%d %H:%M}",
                [s.quality for s in each.shapes],
            )
            for each in notices.find(NoticeFilter())
        }
        assert found == {
            "sofia-water": ("water", 1, "04 17:00", [3]),
            "sofia-heating": ("heating", 1, "open", [3]),
            "sofia-power": ("electricity", 0.9, "04 11:30", [3]),
            "sofia-weather": ("weather", 0.7, "05 00:00", []),
        }
        assert about(notices, "In Progress")
        assert about(notices, "Оранжев код за вятър").is_city_wide
        assert "sofia-power:SF_1" in [each["source_key"] for each in monitor.documents()]

        stand_in.routes["/obshtini/index.php"] = forecast("05", "00ff00")
        stand_in.routes["/accidents-and-maintenance"] = "<p>Back soon."
        run = monitor.run()
        assert (run.events_created, len(run.errors)) == (0, 1)
        stand_in.routes["/obshtini/index.php"] = forecast("04", "00ff00")
        monitor.run()
        assert about(notices, "Gusts").status == "withdrawn"


@pytest.mark.recorded
def test_a_recorded_reply_of_the_power_utility(recordings):
    records = list(json.loads((recordings / "sofia" / "power-outages.json").read_text("utf-8-sig")).values())
    (cut,) = utilities.power_cuts(records)
    assert cut.fields["id"] == min(record["ceo"] for record in records)
    assert datetime.strptime(cut.fields["end"] + "Z", "%d.%m.%Y %H:%M%z")
    assert [[round(float(n)) for n in each["coordinates"]] for each in cut.geometry["geometries"]] == [
        [23, 43]
    ]
