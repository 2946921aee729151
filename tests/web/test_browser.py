"""The four steps as an officer takes them, in headless Chromium."""

import os
import re
import shutil
import socket
import threading

import pytest
import uvicorn
from fastapi.testclient import TestClient
from playwright.sync_api import expect, sync_playwright
from python_calamine import CalamineWorkbook

from pestscout.survey.station import open_station
from pestscout.web.app import create_app
from pestscout.web.guards import Access

SITE = "<img src=x onerror=alert(1)> 北田"
PATIENCE = 180_000


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("PESTSCOUT_NEEDS_BROWSER") else pytest.skip)("Chromium is not installed")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        opened = playwright.chromium.launch(executable_path=chromium).new_page(locale="en-GB")
        opened.set_default_timeout(PATIENCE)
        yield opened


@pytest.fixture
def served(tmp_path, model_path):
    """A client and the link. It runs in this process, which has the encoder loaded already."""
    with open_station(tmp_path / "survey", model_path) as station, socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        app, link = create_app(station, Access()), f"http://127.0.0.1:{listener.getsockname()[1]}/"
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=5))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        yield TestClient(app, base_url=link), link
        server.should_exit = True
        thread.join()


def test_the_four_steps(page, served, drawings, tmp_path, until):
    client, link = served
    faults = []
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: request.url.removeprefix("blob:").startswith(link) or faults.append(request.url))
    page.goto(link)

    identify(page, drawings, tmp_path / "week 1")
    review(page, client, until)
    teach(page, drawings)
    report(page)
    fit_a_phone_in_chinese(page)
    assert ["409" in fault for fault in faults] == [True], faults


def go(page, *links):
    for name in links:
        page.get_by_role("link", name=name, exact=True).first.click()
        expect(page.locator('nav [aria-current="page"]', has_text=name).first).to_be_visible()
        expect(page.locator("main")).to_have_attribute("aria-busy", "false")


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def pick(page, name):
    page.locator("dialog").get_by_role("combobox").fill(name)
    page.keyboard.press("Enter")


def identify(page, drawings, folder):
    folder.mkdir()
    for number, photo in enumerate([*drawings(3)[1][:3], *drawings(13)[1], drawings(3)[1][0]]):
        shutil.copy(photo, folder / f"{number}.jpg")
    (folder / "broken.jpg").write_bytes(b"no photo")
    (folder / "notes.txt").write_text("no photo either")
    page.get_by_label("Site", exact=True).fill(SITE)
    page.get_by_label("Date").fill("2026-06-30")
    page.get_by_label("Trap-days").fill("2")
    with page.expect_file_chooser() as chooser:
        press(page, "Choose a folder")
    # The first two fail as if the server were away, and are sent again.
    page.evaluate("""() => {
        const real = fetch;
        let failures = 2;
        window.fetch = (url, init) => (init?.method === "POST" && failures-- > 0 ? Promise.reject() : real(url, init));
    }""")
    chooser.value.set_files(folder)
    expect(page.get_by_text(re.compile("^Added"))).to_be_visible()
    press(page, "Try again")
    expect(page.get_by_text("Added 10 photos. 1 was in the survey already")).to_be_visible()
    expect(page.locator(".photo-card .box")).to_have_count(9)
    expect(page.locator(".photo-card", has_text="unreadable")).to_contain_text(SITE)


def review(page, client, until):
    """By the keyboard, but for one drag."""

    def settled():
        expect(page.locator(".workbench")).to_have_attribute("aria-busy", "false")

    def key(name, left):
        page.keyboard.press(name)
        settled()
        expect(page.get_by_text(f"{left} specimens to review")).to_be_visible()

    def drawn_boxes():
        return [each["box"] for each in client.get("/api/findings").json()["findings"] if each["drawn"]]

    go(page, "Review")
    key("n", 8)
    key("z", 9)
    page.keyboard.press("a")
    key("Enter", 10)
    (first,) = drawn_boxes()
    expect(page.locator('.box[aria-pressed="true"]')).to_be_focused()
    for name, edge in (("ArrowRight", 0), ("Shift+ArrowDown", 3)):
        page.keyboard.press(name)
        until(lambda edge=edge: drawn_boxes()[0][edge] > first[edge])
        settled()
    (moved,) = drawn_boxes()
    assert (moved[0] > first[0], moved[1]) == (True, first[1])
    expect(page.locator(".specimen")).to_contain_text("Likeliest")
    page.locator('.box[aria-pressed="true"]').drag_to(page.locator(".layer"), target_position={"x": 60, "y": 60})
    until(lambda: drawn_boxes()[0][0] < first[0])
    key("Delete", 9)
    go(page, "Unknowns")
    press(page, "Name 6 specimens")
    pick(page, "newcomer")
    expect(page.locator("dialog")).to_have_count(0)
    expect(page.get_by_role("button", name="Name 6 specimens")).to_have_count(0)
    go(page, "Least sure first")
    key("c", 2)

    # Another tab decides while the list of names hides the specimen.
    page.keyboard.press("r")
    shown = page.locator('.box[aria-pressed="true"]').get_attribute("data-key")
    client.patch(f"/api/findings/{shown}", json={"decision": "not_pest"})
    expect(page.locator(".specimen h2")).to_have_text("not a pest")
    pick(page, "newcomer")
    expect(page.get_by_role("alert")).to_contain_text("changed meanwhile")
    press(page, "Close")


def teach(page, drawings):
    go(page, "Teach")
    page.get_by_label("Name", exact=True).fill("quarantine moth")
    page.get_by_label("Keep it on the watch list").check()
    page.get_by_label("Description").fill("A moth with green wings.")
    expect(page.get_by_label("wings colour green")).to_be_checked()
    page.get_by_label("wings shape tailed").check()
    page.locator("input[type=file]").set_input_files(drawings(14)[1][:2])
    expect(page.locator("aside .look-alikes")).to_have_count(2)
    press(page, "Teach the model")
    expect(page.locator(".taught li")).to_have_count(5)
    go(page, "Retraining")
    press(page, "Retrain")
    expect(page.locator(".accuracy")).to_have_text(re.compile("0%Accuracy before→100%Accuracy after"))
    expect(page.get_by_role("button", name="Use this one")).to_have_count(2)
    go(page, "Watch list")
    expect(page.locator("tr", has_text="quarantine moth")).to_contain_text("photos")


def report(page):
    go(page, "Report", "Thresholds")
    press(page, "Add a threshold")
    pick(page, "newcomer")
    page.get_by_label("Threshold", exact=True).fill("2")
    page.get_by_label("Measured as").select_option("per_trap_day")
    press(page, "Save")
    expect(page.get_by_text("2 per trap-day")).to_be_visible()
    go(page, "Counts")
    flagged = page.get_by_role("region", name="Flags").locator("tr", has_text="newcomer")
    expect(flagged.locator("td")).to_contain_text(["2026-06-30", SITE, "newcomer", "6", "3", "over threshold"])
    with page.expect_download() as download:
        press(page, "Excel")
    with download.value.path().open("rb") as file:
        rows = CalamineWorkbook.from_filelike(file).get_sheet_by_name("Species", load_merged_cells=False).to_python()
    assert rows[1][:6] == ["newcomer", "", "pest", 6, 6, 3]


def fit_a_phone_in_chinese(page):
    page.set_viewport_size({"width": 360, "height": 740})
    press(page, "中文")
    steps = {
        "识别": ["地点与调查量"],
        "审核": ["未知分组"],
        "训练": ["重新训练", "关注名单", "物种"],
        "报告": ["防治指标"],
    }
    for name in (name for step, others in steps.items() for name in (step, *others)):
        go(page, name)
        assert page.locator("html").evaluate("root => root.scrollWidth") <= 360, name
