"""The HTML report, in headless Chromium."""

import json
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service

from harness import heapprof
from recordings import (ODD_ARGUMENT, ODD_FUNCTION, leaky_shop, many_stacks, odd_names, record,
                        report)

ROW_HEIGHT = 22
CHROMIUM_FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
                  "--disable-background-networking", "--disable-component-update", "--disable-sync",
                  "--disable-dev-shm-usage", "--window-size=1280,1600"]


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in CHROMIUM_FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


class Page:
    def __init__(self, browser, file):
        self.browser, self.file = browser, file

    def open(self, path, *flags):
        heapprof("report", path, "-o", self.file, *flags)
        self.browser.get("about:blank")
        self.browser.get_log("performance")
        self.browser.get(self.file.as_uri())

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        return [node.text for node in self.browser.find_elements("css selector", selector)]

    def click_frame(self, share, depth):
        canvas = self.find("#flame")
        x = (share - 0.5) * canvas.size["width"]
        y = (depth + 0.5) * ROW_HEIGHT - canvas.size["height"] / 2
        ActionChains(self.browser, 0).move_to_element_with_offset(canvas, x, y).click().perform()

    def picture(self):
        return self.browser.execute_script("return document.getElementById('flame').toDataURL()")

    def requests(self):
        events = [json.loads(entry["message"])["message"]
                  for entry in self.browser.get_log("performance")]
        return [event["params"]["request"]["url"] for event in events
                if event["method"] == "Network.requestWillBeSent"]


@pytest.fixture
def page(browser, tmp_path):
    """No test may leave a console message, or load anything but the file."""
    page = Page(browser, tmp_path / "report.html")
    yield page
    assert browser.get_log("browser") == []
    assert [url for url in page.requests() if not url.startswith("data:")] == [page.file.as_uri()]


def test_verdicts_come_first(page):
    page.open(leaky_shop())
    assert page.find("h1").text.startswith("1 call path keeps growing, in shop (pid ")
    assert page.texts(".finding .badge") == ["growing", "transient", "plateau", "startup"]
    assert "open_session" in page.find(".finding").text
    assert {"RSS", "open_session", "cache_insert", "load_catalog"} <= set(
        page.texts("#legend .clip"))
    at_end = page.find("#legend-time").text
    page.find("#timeline").send_keys(Keys.HOME)
    assert page.find("#legend-time").text != at_end
    assert page.find(".rss[points]").get_dom_attribute("points") != ""
    page.find("#with-rss").send_keys(Keys.SPACE)
    assert page.find(".rss[points]").get_dom_attribute("points") == ""
    assert "live heap" in page.find("#memory").text


def test_zoom_by_mouse_and_keyboard(page):
    page.open(leaky_shop())
    stacks = heapprof("report", leaky_shop(), "--format", "folded").stdout.splitlines()
    depth = next(s for s in stacks if "load_catalog" in s).count(";") + 1
    whole = page.picture()
    page.click_frame(0.95, depth)
    assert page.find("#reset").is_displayed() and page.picture() != whole
    page.click_frame(0.05, depth)  # it now spans the width
    assert page.find("#flame-detail code").text == "load_catalog"
    page.find("#reset").click()
    assert page.picture() == whole

    page.find("#flame").send_keys(Keys.DOWN * (depth + 1), Keys.RIGHT, Keys.ENTER)
    assert page.find("#flame-detail code").text == "open_session"
    assert page.find("#reset").is_displayed()
    page.find("#flame").send_keys(Keys.ESCAPE)
    assert page.picture() == whole


def test_search_in_each_measure(page):
    page.open(leaky_shop())
    whole = page.picture()
    ActionChains(page.browser, 0).send_keys("/EXPORT_").perform()
    assert page.find("#matches").text == "0 B matched (0.0%)" and page.picture() != whole
    for measure in 2, 3:
        page.find(f"#measures button:nth-child({measure})").send_keys(Keys.ENTER)
        assert page.find("#matches").text.startswith("512.0 MiB matched")


def test_the_table_sorts_and_opens(page):
    page.open(leaky_shop())

    def names():
        return [text.split()[0] for text in page.texts("td.site")]
    assert names() == [site["name"] for site in report(leaky_shop())["sites"]]
    page.find("th:nth-child(2) button").send_keys(Keys.ENTER)
    assert names() == sorted(names())
    page.find("th:nth-child(2) button").click()
    assert names() == sorted(names(), reverse=True)
    page.find("td.site button").send_keys(Keys.ENTER)
    assert "serve shop.c:" in page.find("tr.detail").text


def test_light_and_dark(page):
    page.open(leaky_shop(), "--peak")
    before = page.find("body").value_of_css_property("background-color"), page.picture()
    page.find("#theme").click()
    assert page.find("body").value_of_css_property("background-color") != before[0]
    assert page.picture() != before[1]


def test_names_stay_text(page):
    page.open(odd_names())
    assert any(text.startswith(ODD_FUNCTION) for text in page.texts("td.site"))
    assert ODD_ARGUMENT in page.find("#command").text
    assert page.texts("img, td b") == []


def test_65536_stacks(page):
    page.open(many_stacks())
    page.find("#search").send_keys("render")
    share = float(page.find("#matches").text.split("(")[1].rstrip("%)"))
    assert 90 < share < 100  # all but (3/4)^8 of the stacks, and those are the lighter ones
    assert page.file.stat().st_size < 5_000_000


def test_one_profile(page):
    page.open(leaky_shop() / "exit.pb.gz")
    assert not page.find("#timeline").is_displayed() and len(page.texts("td.site")) == 4


def test_an_empty_recording(page):
    page.open(record("true"))
    assert page.find("h1").text.startswith("Cannot tell whether memory grows")
