import pytest
from playwright.sync_api import expect

from tests.browser.screen import PHONE, draw_map

pytestmark = pytest.mark.browser


def test_a_phone_begins_with_hotspots_and_a_short_past_is_not_called_calm(visit, newsroom):
    page = visit(f"{newsroom.url}?window=3d", **PHONE)
    first = page.locator(".hotspot-row").first
    expect(first).to_be_in_viewport(ratio=1)
    first.tap()
    expect(page.locator("#hotspot-observed")).to_be_in_viewport()
    expect(page.locator(".halo.chosen")).to_be_in_viewport()
    draw_map(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    page.goto(f"{newsroom.url}?start=2025-01-02&end=2025-01-05")
    expect(page.locator("#hotspots-none")).to_contain_text("Too little history")
