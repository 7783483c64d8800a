import httpx
import pytest
from playwright.sync_api import expect

from tests.browser.screen import PHONE
from tests.support import town
from tests.support.council import Council

pytestmark = pytest.mark.browser


def test_a_source_is_previewed_added_and_followed(visit, empty, stand_in):
    council = Council(stand_in)
    council.publish("oak", "Water off", "No water on Oak Street until Tuesday.")
    page = visit(f"{empty}watch", allowed=["status of 400"])
    page.get_by_role("link", name="Add a source").click()
    page.get_by_label("Address").fill("council")
    page.get_by_label("Name").fill("Town council")
    page.get_by_label("What it is").select_option("feed")
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#source-preview")).to_contain_text("http://")
    page.get_by_label("Address").fill(council.feed_url)
    page.keyboard.press("Enter")
    expect(page.locator("#source-preview")).to_contain_text("until Tuesday")
    page.get_by_role("button", name="Add and run").click()
    source = page.get_by_role("article", name="Town council")
    expect(source).to_contain_text("Live")

    council.publish("oak", "Water off", "No water on Oak Street until Friday.")
    source.get_by_role("button", name="Run now").click()
    expect(page.get_by_role("link", name="Changes 2")).to_be_visible()
    source.get_by_role("switch").uncheck()
    expect(source.locator(".badge")).to_have_text("Off")
    source.get_by_role("button", name="Edit").click()
    page.get_by_label("Name").fill("Town hall")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("#source-preview")).to_contain_text("Saved Town hall")
    source = page.get_by_role("article", name="Town hall")
    expect(source.locator(".badge")).to_have_text("Off")
    page.once("dialog", lambda dialog: dialog.accept())
    source.get_by_role("button", name="Remove").click()
    expect(source).to_have_count(0)

    page.get_by_role("link", name="Changes").click()
    expect(page.locator("ins")).to_have_text("Friday")
    page.get_by_role("button", name="Ignore").first.press("Enter")
    expect(page.get_by_role("link", name="Ignored 1")).to_be_visible()
    expect(page.get_by_role("button", name="Acknowledge")).to_be_focused()

    # On its own page, Ignore takes the place of Acknowledge between the two clicks.
    page.get_by_role("link", name="Water off").click()
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.locator(".heading")).to_contain_text("Acknowledged")
    ignore = page.get_by_role("button", name="Ignore")
    ignore.dispatch_event("click", {"detail": 2})
    assert ignore.get_attribute("aria-disabled") is None
    page.reload()
    expect(page.locator(".heading")).to_contain_text("Acknowledged")


def test_the_operator_answers_for_vanished_notices_and_removes_their_source(visit, serve, stand_in, tmp_path):
    town.add(tmp_path)
    url = serve(tmp_path)
    council = Council(stand_in)
    for street in ("Oak", "Elm"):
        text = f"{street} Street is closed between 7th and 8th Avenue until further notice."
        council.publish(street, f"{street} Street closed", text)
    fields = {
        "name": "Works",
        "type": "list",
        "url": council.list_url,
        "city": "town",
        "options": {"delay": 0},
    }
    httpx.post(f"{url}admin/monitor/sources", json=fields, trust_env=False).raise_for_status()
    page = visit(f"{url}watch/sources", allowed=["status of 500"])
    source = page.get_by_role("article", name="Works")
    source.get_by_role("button", name="Edit").click()
    page.get_by_label("Text of each page").fill("main")
    page.get_by_role("button", name="Save and run").click()
    expect(source.locator(".badge")).to_have_text(["Live"])
    expect(source.locator("code")).to_have_text("main")

    council.delete("Oak")
    council.delete("Elm")
    source.get_by_role("button", name="Run now").click()
    expect(source).to_contain_text("Did the publisher take down or replace these 2 documents?")
    source.get_by_role("button", name="Confirm", exact=True).first.click()
    source.get_by_role("button", name="No, keep it").press("Enter")
    expect(source.locator(".badge")).to_have_text(["Live"])
    source.get_by_role("button", name="Remove").press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("It has 1 current notice")
    with page.expect_request(lambda request: request.url.endswith("/Works?notices=withdraw")):
        page.get_by_role("button", name="Remove and withdraw its notices").click()
    expect(source).to_have_count(0)


def test_the_demo_leads_from_a_change_to_the_notice_on_a_phone(visit, offered_demo):
    page = visit(f"{offered_demo}watch", allowed=["status of 400"], **PHONE)
    page.get_by_role("button", name="Run all now").tap()
    expect(page.get_by_role("status")).to_contain_text("The demo fetches nothing")
    page.get_by_role("link", name="Resurfacing").tap()
    page.get_by_role("button", name="Consume").tap()
    expect(page.locator(".heading")).to_contain_text("Consumed")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.get_by_role("link", name="Station Road").tap()
    expect(page.locator(".revisions")).to_contain_text("Now ends")
