"""Headless Chromium, and the HTML report in it."""

import contextlib
import json
import os
import shutil

from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.chrome.service import Service

from harness import heapprof

ROW_HEIGHT = 22
CHROMIUM_FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
                  "--disable-background-networking", "--disable-component-update", "--disable-sync",
                  "--disable-dev-shm-usage", "--window-size=1280,1600"]


@contextlib.contextmanager
def chromium():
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
        self.visit(self.file.as_uri())

    def visit(self, address):
        self.browser.get("about:blank")
        self.browser.get_log("performance")
        self.browser.get(address)

    def script(self, text, *arguments):
        return self.browser.execute_script(text, *arguments)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        """In one step, since a live page may change between two."""
        return self.script("return [...document.querySelectorAll(arguments[0])]"
                           ".filter(node => node.checkVisibility()).map(node => node.innerText)",
                           selector)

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
