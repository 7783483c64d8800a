import re

import pytest
from playwright.sync_api import expect

from tests.browser.screen import blue, dark, map_point, plain, red, sand, wait_for_color

pytestmark = pytest.mark.browser


def test_a_marker_leads_to_every_record_on_its_point(visit, archive):
    page = visit(f"{archive}?at=48.8667,2.3333,6")
    expect(page.locator("#toasts")).to_contain_text("newest data, which ends 3 Mar 2025, 12:00 UTC")
    wait_for_color(page, red)

    page.mouse.move(*map_point(page))
    expect(page.get_by_role("tooltip")).to_contain_text("12 records at this point")
    expect(page.get_by_role("tooltip")).to_contain_text("machine-coded")
    page.mouse.click(*map_point(page))
    expect(page.locator("#inspector .score dt")).to_have_text(["Attention", "Unrest", "Spike", "Combined"])

    records, links = page.locator("#point-records"), set()
    for shown in ["1\N{EN DASH}4 of 12", "5\N{EN DASH}8 of 12", "9\N{EN DASH}12 of 12"]:
        expect(records).to_contain_text(shown)
        links |= {link.get_attribute("href") for link in records.get_by_role("link").all()}
        records.get_by_role("button", name="Older").press("Enter")
    assert links == {f"https://post.example/{number}" for number in range(12)}


def test_a_hexagon_on_the_antimeridian_stays_in_one_piece(visit, archive):
    page = visit(f"{archive}?at=-16.28,179.84,4&hide=markers&hide=labels")
    wait_for_color(page, blue)
    wait_for_color(page, blue, right=9)
    wait_for_color(page, plain, right=250)
    wait_for_color(page, plain, right=-150)

    page.mouse.click(*map_point(page))
    expect(page.locator("#events")).to_contain_text("Waiyevo")


def test_a_country_record_shades_the_country_and_no_hexagon(visit, archive):
    page = visit(f"{archive}?at=-10,-55,2.5&hide=labels")
    wait_for_color(page, sand)
    page.mouse.click(*map_point(page, right=40))
    expect(page.locator("#inspector-title")).to_have_text("Brazil")
    expect(page.locator("#inspector")).to_contain_text("Areas are not scored")
    page.keyboard.press("Escape")

    page.get_by_text("Layers", exact=True).click()
    page.get_by_label("Country and region shading").uncheck()
    wait_for_color(page, plain)
    page.get_by_role("button", name="Dark appearance").click()
    wait_for_color(page, dark)


def test_a_typed_empty_window_offers_the_nearest_data(visit, archive):
    page = visit(f"{archive}?window=all&at=nonsense&cell=nonsense&source=gone&source=gdelt", allowed=["400"])
    expect(page.locator("#toasts")).to_contain_text("no source named gone,")
    expect(page.locator("#filter-sign")).to_contain_text("GDELT")
    expect(page.locator("#chart .gap")).not_to_have_count(0)
    end = page.get_by_label("End, UTC")
    page.get_by_label("Start, UTC").fill("2025-02-22")
    end.fill("2025-02-30")
    end.press("Enter")
    expect(page.locator("#range-end:invalid")).to_be_visible()
    end.fill("2025-02-23")
    end.press("Enter")
    expect(page).to_have_url(re.compile("start=2025-02-22T00:00:00Z&end=2025-02-23T00:00:00Z"))

    page.get_by_role("button", name="Jump to the nearest data").click()
    expect(end).to_have_value("2025-02-20 18:00")
    expect(page.locator("#count-protest")).to_have_text("1")


def test_scrubbing_stops_following_and_playback_returns_to_the_present(visit, demo):
    page = visit(f"{demo}?window=1d")
    follow = page.locator("#follow")
    expect(page.locator(".attention-line")).to_be_visible()
    expect(follow).to_have_attribute("aria-pressed", "true")

    page.locator("#track").click()
    expect(page).to_have_url(re.compile("start=.*&end="))
    for key in ["End", "PageDown"]:
        page.keyboard.press(key)
    expect(follow).to_have_attribute("aria-pressed", "false")

    page.get_by_role("button", name="Play").click()
    expect(follow).to_have_attribute("aria-pressed", "true")
    expect(page.get_by_role("button", name="Play")).to_be_visible()


def test_the_keyboard_reaches_the_inspector_the_modes_and_the_search(visit, demo):
    page = visit(f"{demo}?window=3d", first_run=True)
    page.get_by_role("button", name="Got it").press("Enter")
    expect(page.locator("#guide")).to_be_hidden()

    expect(page.locator(".hotspot-row").first).to_be_visible()
    page.get_by_text("Busiest places").press("Enter")
    busiest = page.locator("#busiest button").first
    busiest.press("Enter")
    expect(page.locator("#inspector-title")).to_be_focused()
    expect(page.locator("#events")).to_contain_text("[synthetic]")
    page.keyboard.press("Escape")
    expect(busiest).to_be_focused()

    page.keyboard.press("/")
    page.keyboard.type("Lisbon\n")
    expect(page).to_have_url(re.compile(r"at=38\.\d+,-[78]\."))
    expect(page.locator("#inspector-title")).to_contain_text("Lisbon")

    page.get_by_role("radio", name="Events").press("ArrowLeft")
    expect(page.locator("#legend")).to_contain_text("Attention rank minus unrest rank")
