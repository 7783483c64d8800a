import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def test_a_notice_is_previewed_added_and_corrected(visit, millbrook):
    page = visit(f"{millbrook}notices", allowed=["status of 400"])
    text = "🚧 Elm Street is closed between 2nd Avenue and Nowhere Road on 3 March 2021 from 9 am to 5 pm."
    page.get_by_label("Paste a notice").fill(text)
    preview = page.locator("#preview")
    expect(preview.locator("mark.place").first).to_have_text(re.compile("^Elm Street$"))
    expect(preview).to_contain_text("Wed 3 Mar 2021, 09:00 to 17:00")
    expect(page.locator("#list")).not_to_contain_text("Nowhere Road")

    page.get_by_role("button", name="Add", exact=True).click()
    expect(page.locator("#list")).to_contain_text("Nowhere Road")
    page.get_by_role("link", name="To review").click()
    page.locator("#list").get_by_role("link", name="Elm Street").click()
    page.wait_for_url("**/notices/*")
    expect(page.locator(".doubts")).to_contain_text("Nowhere Road")

    page.get_by_role("button", name="Correct", exact=True).click()
    page.get_by_role("checkbox", name="Elm Street").uncheck()
    page.get_by_label("Add places").fill("somewhere or other")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("names no place")

    page.get_by_label("Add places").fill("Elm Street between 2nd Avenue and 3rd Avenue")
    page.locator("#small-map.picking canvas").click()
    page.get_by_label("End, if").fill("2021-03-03T19:30")
    page.get_by_role("checkbox", name="Waste").check()
    page.get_by_role("button", name="Save").click()
    findings = page.locator(".findings")
    expect(findings).to_contain_text(re.compile(r"3rd Avenue.*Near .*09:00 to 19:30", re.S))
    expect(page.locator("#heading")).to_contain_text("Waste")
    expect(page.locator("#correction")).to_contain_text("Near ")
    expect(page.locator(".doubts")).to_have_count(0)
    expect(page.locator(".trail")).to_contain_text("An operator changed its categories, places, times.")

    page.get_by_role("button", name="Undo corrections").click()
    page.get_by_role("button", name="Mark reviewed").click()
    expect(page.locator(".doubts")).to_have_count(0)
    expect(findings).to_contain_text("Nowhere Road")


def test_a_follow_up_is_previewed_and_each_place_keeps_its_day(visit, millbrook):
    page = visit(f"{millbrook}notices")
    lanes = "Mill Lane is closed for paving on 8 February 2021, and Farm Road on 9 February 2021."
    for outcome in ("1 notice added", "1 notice already there"):
        page.get_by_label("Paste a notice").fill(lanes)
        page.get_by_role("button", name="Add", exact=True).click()
        expect(page.locator("#toasts")).to_contain_text(outcome)
        expect(page.get_by_label("Paste a notice")).to_be_empty()
    page.get_by_label("Paste a notice").fill("The closure of Farm Road on 9 February 2021 is cancelled.")
    expect(page.locator("#preview")).to_contain_text(re.compile("will revise Mill Lane.*The rest goes", re.S))
    page.locator("#preview").get_by_role("link").click()

    page.get_by_role("button", name="Correct", exact=True).click()
    page.get_by_label("End, if").last.fill("2021-02-09T18:00")
    page.get_by_label("Status").select_option("cancelled")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#heading")).to_contain_text("Cancelled")
    expect(page.locator(".findings li").nth(0)).to_have_text(
        re.compile(r"Mill Lane\s+Mon 8 Feb 2021, all day\s*$")
    )
    expect(page.locator(".findings li").nth(1)).to_contain_text("Tue 9 Feb 2021, 00:00 to 18:00")


def test_files_are_added_and_an_incident_is_split_and_merged(visit, millbrook, tmp_path):
    files = [tmp_path / "utility.txt", tmp_path / "council.txt"]
    for file, opening in zip(files, ["No water", "Water is off"], strict=True):
        file.write_text(f"{opening} on Pine Street between 6th Avenue and 7th Avenue on 5 May 2021.")
    page = visit(f"{millbrook}notices")
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Add files").click()
    chooser.value.set_files(files)
    expect(page.locator("#toasts")).to_contain_text("2 notices added")

    page.get_by_label("Category").select_option("electricity")
    expect(page.locator(".notice-row")).to_have_count(1)
    page.get_by_label("Category").select_option("water")
    page.get_by_role("link", name="Pine Street").first.click()
    page.wait_for_url("**/notices/*")

    page.get_by_role("button", name="Split this notice off").click()
    expect(page.locator("#history")).to_contain_text("No other notice")
    page.get_by_text("Merge it with an incident nearby").click()
    page.get_by_role("button", name="Merge").click()
    expect(page.locator("#history")).to_contain_text("2 notices describe it")
