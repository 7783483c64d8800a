import re

import pytest
from playwright.sync_api import expect

from tests.browser.screen import PHONE, draw_map, map_point
from tests.browser.serving import OPERATOR
from tests.support import town
from tests.support.standin import Reply

pytestmark = pytest.mark.browser

DESK = {"width": 1100, "height": 560}


def saved(page, newsroom, name):
    page.get_by_role("button", name="Save zone").click()
    expect(page.locator("#toasts")).to_contain_text(f"Saved {name}")
    zones = [zone["properties"] for zone in newsroom.api.get("zones").json()["features"]]
    return next(zone for zone in zones if zone["name"] == name)


def test_a_polygon_is_drawn_across_the_antimeridian_mended_edited_and_removed(visit, newsroom):
    page = visit(f"{newsroom.url}?zone=new&at=-17,-174,4", viewport=DESK, **OPERATOR)
    page.get_by_role("radio", name="Polygon").check()
    page.get_by_label("Name", exact=True).fill("Fiji")
    for corner in [(-250, -80), (-70, 80), (-70, -80), (-250, 60)]:
        page.mouse.click(*map_point(page, *corner))
    page.get_by_role("button", name="Save zone").click()
    expect(page.get_by_role("alert")).to_contain_text("crosses itself")
    draw_map(page)

    page.mouse.move(*map_point(page, -250, 60))
    page.mouse.down()
    page.mouse.move(*map_point(page, -150, -120), steps=3)
    page.mouse.up()
    expect(page.get_by_role("alert")).to_be_hidden()
    zone = saved(page, newsroom, "Fiji")
    longitudes = [lon % 360 for lon, _ in zone["area"]["geometry"]["coordinates"][0]]
    assert [round(lon) for lon in longitudes] == [175, 183, 183, 179, 175]

    page.goto(f"{newsroom.url}?zone={zone['id']}")
    expect(page).to_have_url(re.compile(r"at=-1\d\.\d+,-?17"))
    page.get_by_role("button", name="Point 4").press("Delete")
    assert len(saved(page, newsroom, "Fiji")["area"]["geometry"]["coordinates"][0]) == 4

    page.get_by_role("link", name="Feeds and alerts").click()
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("article", name="Fiji").get_by_role("button", name="Remove").click()
    expect(page.get_by_role("article", name="Fiji")).to_have_count(0)


def test_a_circle_is_made_without_a_pointer_a_route_by_touch_and_a_country_from_the_list(visit, newsroom):
    page = visit(f"{newsroom.url}?city=town", **PHONE, **OPERATOR)
    expect(page.locator("#city-name")).to_have_text("Town")
    page.get_by_role("button", name="New zone").press("Enter")
    page.get_by_label("Address or city").fill("70 Main Street")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Name", exact=True)).to_have_value(re.compile("Main Street"))
    page.get_by_label("Radius").fill("150")
    page.get_by_label("Name", exact=True).fill("Shop")
    page.get_by_text("Categories").press("Enter")
    page.get_by_role("checkbox", name="Electricity").press("Space")
    page.get_by_label("Quiet from").fill("22:00")
    page.get_by_role("button", name="Save zone").press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("both a start and an end")
    page.get_by_label("Quiet until").fill("07:00")
    zone = saved(page, newsroom, "Shop")
    assert town.metres([zone["area"]["lon"], zone["area"]["lat"]]) == pytest.approx((1400, 385), abs=20)
    assert (zone["area"]["radius_m"], zone["categories"], zone["quiet_hours"]) == (
        150,
        ["electricity"],
        "22:00-07:00",
    )

    page.get_by_role("button", name="New zone").tap()
    page.get_by_role("radio", name="Route").tap()
    for x in (60, 160, 260):
        page.touchscreen.tap(x, 200)
    expect(page.locator("#zone-points")).to_have_text("3 points")
    page.get_by_label("Name", exact=True).fill("Walk")
    zone = saved(page, newsroom, "Walk")
    assert (zone["area"]["type"], zone["area"]["width_m"], zone["categories"]) == ("route", 100, [])

    page.get_by_role("button", name="New zone").tap()
    page.get_by_role("radio", name="Country").tap()
    page.locator("#zone-country").select_option("KEN")
    expect(page).to_have_url(re.compile(r"at=-?\d\.\d+,3[78]\."))


def test_a_target_is_added_tested_and_sent_an_alert_that_failed_at_first(visit, serve, stand_in, tmp_path):
    town.add(tmp_path)
    url = serve(tmp_path)
    lon, lat = town.at(1500, 0)
    area = {"type": "circle", "lat": lat, "lon": lon, "radius_m": 100}
    stand_in.routes["/hook"] = Reply()
    page = visit(f"{url}zones/targets", allowed=["status of 400"])
    assert page.request.post(f"{url}api/v1/zones", data={"name": "<b>Home</b>", "area": area}).ok
    page.get_by_label("Name").fill("Desk")
    page.get_by_label("Address").fill("nonsense")
    page.keyboard.press("Enter")
    expect(page.locator("#target-outcome.fault")).to_be_visible()
    page.get_by_label("Address").fill(f"{stand_in.url}/hook")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Send a test").click()
    expect(page.locator("#toasts")).to_contain_text("was delivered")
    assert len(stand_in.requests) == 1

    stand_in.routes["/hook"] = Reply(status=503)
    page.get_by_role("button", name="Send a test").click()
    expect(page.get_by_role("article", name="Desk").locator(".badge")).to_have_text("Failing")
    page.locator("#tab-list").click()
    home = page.get_by_role("article", name="<b>Home</b>")
    expect(home.get_by_role("link", name="Add to calendar")).to_have_attribute(
        "href", re.compile(r"^webcal://.*\.ics$")
    )
    with page.expect_response(lambda reply: reply.request.method == "PATCH"):
        home.get_by_label("Desk").check()
    text = "Power outage on Oak Street between 8th Avenue and 9th Avenue tomorrow from 9 am to 5 pm."
    assert page.request.post(f"{url}api/v1/cities/town/notices", data={"text": text}).ok

    home.get_by_role("link", name="Its alerts").click()
    expect(page.locator(".delivery")).to_contain_text("503")
    stand_in.routes["/hook"] = Reply()
    page.get_by_role("button", name="Send now").click()
    expect(page.locator(".delivery .badge")).to_have_text("Sent")
    expect(page.locator(".delivery")).to_contain_text(re.compile(r"\d\d:\d\d E[SD]T"))
    page.get_by_role("link", name="Oak Street").click()
    expect(page.locator("#incident-title")).to_contain_text("Oak Street")
