"""Times opening and searching the HTML report, with the pages of several builds taking turns."""

import argparse
import os
import shutil
import statistics
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from selenium.webdriver.chrome.options import Options
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.chrome.webdriver import WebDriver

ROUNDS = 15
# The last one matches nothing.
QUERIES = ["r", "re", "ren", "rend", "rende", "render", "renderx"]
TYPE = """const search = document.getElementById("search");
          search.value = arguments[0];
          const start = performance.now();
          search.dispatchEvent(new Event("input"));
          return performance.now() - start;"""
AWAIT_FRAME = "requestAnimationFrame(() => setTimeout(arguments[0]))"


def write_page(build: Path, program: Path, folder: Path) -> Path:
    page = folder.with_suffix(".html")
    for arguments in (["run", "-i", "1", "-o", str(folder), "--", str(program), "8"],
                      ["report", str(folder), "-o", str(page)]):
        subprocess.run([build / "heapprof", *arguments], check=True, capture_output=True)
    return page


def start_chromium() -> Any:
    options: Any = Options()
    options.binary_location = shutil.which("chromium")
    for flag in ["--headless", "--disable-gpu", "--disable-background-networking",
                 "--disable-component-update", "--disable-dev-shm-usage",
                 "--window-size=1280,1600"] + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    return WebDriver(service=Service(shutil.which("chromedriver") or ""), options=options)


def cpu_ms_once_drawn(browser: Any) -> float:
    """The processor time of the page's main thread so far."""
    browser.execute_async_script(AWAIT_FRAME)
    metrics = browser.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    return 1000 * float(next(each["value"] for each in metrics if each["name"] == "ThreadTime"))


def measure(browser: Any, page: Path, times: dict[str, list[float]]) -> None:
    browser.get("about:blank")
    browser.execute_cdp_cmd("Performance.enable", {})
    before = cpu_ms_once_drawn(browser)
    browser.get(page.as_uri())
    times["open, CPU"].append(cpu_ms_once_drawn(browser) - before)
    for query in QUERIES:
        before = cpu_ms_once_drawn(browser)
        times["key, script alone"].append(browser.execute_script(TYPE, query))
        times["key until drawn, CPU"].append(cpu_ms_once_drawn(browser) - before)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("builds", type=Path, nargs="+")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, start_chromium() as browser:
        pages = [write_page(build, arguments.program.resolve(), Path(folder, str(i)))
                 for i, build in enumerate(arguments.builds)]
        results: list[dict[str, list[float]]] = [defaultdict(list) for _ in pages]
        for _ in range(ROUNDS):
            for page, times in zip(pages, results):
                measure(browser, page, times)
    for build, times in zip(arguments.builds, results):
        print(build)
        for name, values in times.items():
            print(f"  {name:22}{statistics.median(values):6.1f} ms")


if __name__ == "__main__":
    main()
