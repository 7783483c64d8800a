import json
import re

import pytest
from playwright.sync_api import expect

from tests.browser.screen import MARKUP
from tests.support import acled
from tests.support.tables import delimited

pytestmark = pytest.mark.browser

DROP = """(files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of Object.entries(files)) dataTransfer.items.add(new File([text], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def records(page, url):
    lines = page.request.get(f"{url}api/v1/events?format=jsonl").text().splitlines()
    return list(map(json.loads, lines))


def test_a_dropped_table_is_named_and_explained_without_picking_it_again(empty, visit):
    page = visit(empty)
    expect(page.get_by_role("heading", name="No records yet")).to_be_visible()
    text = f"Hotline calls\nSeen;Um;Nord;Ost;{MARKUP}\n01/02/2024;2.30pm;48,85;2,35;Road blocked\n"
    page.evaluate(DROP, {'calls "new".csv': text})

    dialog, add = page.get_by_role("dialog"), page.get_by_role("button", name="Add to the map")
    expect(dialog.get_by_role("alert")).to_contain_text("No column is recognised")
    expect(dialog.locator("img")).to_have_count(0)
    dialog.get_by_label("Name of the data set").fill("Hotline")
    for field, header in {"Time": "time=Nord", "Latitude": "lat=Nord", "Longitude": "lon=Ost"}.items():
        dialog.get_by_label(field, exact=True).select_option(header)
    dialog.get_by_label("Title").select_option(label=f"{MARKUP} (Road blocked)")
    expect(dialog.get_by_role("alert")).to_contain_text("'Nord' holds '48,85', not a time")

    dialog.get_by_label("Time", exact=True).select_option("time=Seen")
    add.click()
    expect(dialog.get_by_role("alert")).to_contain_text("'01/02/2024' may begin with the day or the month")
    dialog.get_by_label("the month").check()
    expect(dialog.get_by_role("row").last).to_contain_text("2 Jan 2024, 12:00 UTC")
    dialog.get_by_label("Time of day").select_option("hour=Um")
    expect(dialog.get_by_role("row").last).to_contain_text(
        re.compile("13:30 UTC.*Paris, France.*Road blocked")
    )
    assert records(page, empty) == []
    add.click()

    expect(page.locator("#toasts")).to_contain_text("1 record added")
    expect(page).to_have_url(re.compile("start=2024-01-02"))
    [record] = records(page, empty)
    assert (record["themes"], record["lat"], record["headline"]) == (["hotline"], 48.85, "Road blocked")


def test_of_several_files_each_is_asked_only_what_it_needs(empty, visit):
    page = visit(f"{empty}sources", viewport={"width": 390, "height": 700})
    files = {
        "clear.csv": delimited([acled.row()]),
        "export.csv": delimited([acled.row(event_date="01/02/2024")]),
        "Floods (1).csv": "date,lat,lon\n2024-03-05,1,2",
        "unwanted.csv": "date,lat,lon\n2024-03-05,3,4",
    }
    page.evaluate(DROP, files)
    dialog, add = page.get_by_role("dialog"), page.get_by_role("button", name="Add to the map")

    expect(dialog).to_contain_text("export.csv")
    expect(dialog.get_by_role("combobox")).to_have_count(0)
    dialog.get_by_label("the day").check()
    add.click()

    expect(dialog.get_by_label("Name of the data set")).to_have_value("floods")  # as it will be stored
    expect(dialog.get_by_role("radio")).to_have_count(0)
    assert dialog.evaluate("(dialog) => dialog.scrollWidth <= dialog.clientWidth")
    add.click()

    expect(dialog).to_contain_text("unwanted.csv")
    page.keyboard.press("Escape")
    expect(page.locator("#toasts")).to_contain_text("3 records added")
    expect(page.locator("#toasts")).to_contain_text("unwanted.csv: skipped")
    assert [record["source"] for record in records(page, empty)].count("acled") == 2

    card = page.locator(".data-set")
    with page.expect_file_chooser() as chooser:
        card.get_by_role("button", name="Replace floods").click()
    text = b"date,city\n2024-03-06,Oslo\n2024-03-07,Nairobi"
    chooser.value.set_files({"name": "mended.csv", "mimeType": "text/csv", "buffer": text})
    expect(dialog).to_contain_text("2 records, 1 stored record to be removed")
    add.click()
    expect(page.locator("#toasts")).to_contain_text("2 records added, 1 removed")
    expect(card).to_contain_text("From mended.csv")

    page.once("dialog", lambda confirmation: confirmation.accept())
    card.get_by_role("button", name="Remove floods").click()
    expect(card).to_have_count(0)
    assert {record["source"] for record in records(page, empty)} == {"acled"}
