"""The HTML report, in headless Chromium."""

import functools
import re
import subprocess

import pytest
from selenium.webdriver import ActionChains, Keys

from browser import Page, chromium
from harness import compile_program, heapprof, wait_until
from recordings import (ODD_ARGUMENT, ODD_FUNCTION, bare_profile, difference_profile,
                        forgotten_mappings, leaky_shop, many_stacks, odd_names, record, report,
                        scratch, two_callers)
from web import Site


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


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
    assert page.find("#flame-detail code").text.startswith("load_catalog shop.c")
    page.find("#reset").click()
    assert page.picture() == whole

    page.find("#flame").send_keys(Keys.DOWN * (depth + 1), Keys.RIGHT, Keys.ENTER)
    assert page.find("#flame-detail code").text.startswith("open_session")
    assert page.find("#reset").is_displayed()
    page.find("#flame").send_keys(Keys.ESCAPE)
    assert page.picture() == whole


def test_search_in_each_measure(page):
    page.open(leaky_shop())
    whole = page.picture()
    ActionChains(page.browser, 0).send_keys("/EXPORT_").perform()
    assert page.find("#matches").text == "0 B matched (0.0%); found under At peak and Allocated"
    assert page.picture() != whole
    for measure in 2, 3:
        page.find(f"#measures button:nth-child({measure})").send_keys(Keys.ENTER)
        assert page.find("#matches").text.startswith("512.0 MiB matched")


def test_clearing_the_search_restores_the_picture(page):
    page.open(leaky_shop())
    whole = page.picture()
    page.find("#search").send_keys("cache_")
    assert page.picture() != whole
    page.find("#search").send_keys(Keys.BACKSPACE * 6)
    assert page.picture() == whole


def test_the_table_sorts_and_opens(page):
    page.open(leaky_shop())

    def names():
        return [text.split()[0] for text in page.texts("#sites td.name")]
    assert names() == [site["name"] for site in report(leaky_shop())["sites"]]
    page.find("#sites th:nth-child(2) button").send_keys(Keys.ENTER)
    assert names() == sorted(names())
    page.find("#sites th:nth-child(2) button").click()
    assert names() == sorted(names(), reverse=True)
    page.find("#sites .row").send_keys(Keys.ENTER)
    page.find("#sites th:nth-child(2) button").click()
    opened, = page.texts("tr.detail")
    assert "serve shop.c:" in opened


def test_light_and_dark(page):
    page.open(leaky_shop(), "--peak")
    before = page.find("body").value_of_css_property("background-color"), page.picture()
    page.find("#theme").click()
    assert page.find("body").value_of_css_property("background-color") != before[0]
    assert page.picture() != before[1]


def test_names_stay_text(page):
    page.open(odd_names())
    assert any(text.startswith(ODD_FUNCTION) for text in page.texts("#sites td.name"))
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
    assert not page.find("#timeline").is_displayed()
    assert len(page.texts("#sites td.name")) == 4


@pytest.mark.parametrize("profile, total, tabs, columns", [
    (lambda: bare_profile(100), "Live heap", ["Live"], ["Live"]),
    (difference_profile, "Net change", ["Gains", "Allocated"], ["Change", "Allocated"]),
    (lambda: forgotten_mappings() / "mapped.pb.gz", "Resident", ["Resident"], ["Resident"]),
], ids=["bare", "difference", "mappings"])
def test_a_profile_shows_only_what_it_holds(page, profile, total, tabs, columns):
    page.open(profile())
    assert page.texts("#totals dt")[0] == total
    assert page.texts("#measures button") == tabs
    assert [title.capitalize() for title in page.texts("#sites th")[2:]] == columns


def test_an_empty_recording(page):
    page.open(record("true"))
    assert page.find("h1").text.startswith("Cannot tell whether memory grows")


def test_a_card_leads_to_its_stack_and_frame_and_a_link_keeps_that(page):
    page.open(leaky_shop())
    assert re.match(r"serve shop.c:\d+", page.texts(".finding .callers li")[0])
    page.find(".finding").click()
    page.find("#search").send_keys("shop.c")
    wait_until(lambda: "search=shop.c" in page.browser.current_url, "the search in the address")
    page.visit(page.browser.current_url)
    assert page.find("#finding-detail .blamed").text.startswith("open_session")
    assert page.find("#flame-detail code").text.startswith("open_session")
    assert page.find("#search").get_property("value") == "shop.c"


def test_an_edited_address_changes_the_view(page):
    page.open(leaky_shop())
    page.script("location.hash = 'search=cache_'")
    wait_until(lambda: len(page.texts("#sites td.name")) == 1, "the table to be filtered")
    assert page.find("#search").get_property("value") == "cache_"


def test_a_mapping_has_its_curve_over_the_parts_of_rss(page):
    page.open(record("/usr/bin/python3", "-c", "import mmap, time\n"
                     "for kept in [[]] * 100:\n"
                     "    kept.append(mmap.mmap(-1, 1 << 20, mmap.MAP_PRIVATE))\n"
                     "    kept[-1].write(b'x' * (1 << 20)); time.sleep(0.03)"))
    assert page.texts(".finding .badge")[0] == "mapping"
    assert page.texts("#legend .line .clip") == ["<module>"]
    assert "mappings" in page.texts("#legend .area .clip")
    page.find("#charts button").click()
    assert "mappings" not in page.texts("#legend .area .clip")


def test_search_filters_the_table_and_goes_to_its_matches(page):
    page.open(leaky_shop())
    page.find("#search").send_keys("cache_", Keys.ENTER)
    assert [text.split()[0] for text in page.texts("#sites td.name")] == ["cache_insert"]
    assert page.find("#flame-detail code").text.startswith("cache_insert")
    page.find("#search").send_keys(Keys.BACKSPACE * 6, "shop.c")
    assert page.find("#matches").text.endswith("(100.0%)")
    page.open(leaky_shop(), "--wrapper", "cache_insert")
    page.find("#search").send_keys("cache_")
    assert "found in folded frames" in page.find("#matches").text


def test_search_keeps_a_site_if_any_of_its_stacks_matches(page):
    page.open(two_callers())
    assert "load_table" not in str(report(two_callers())["sites"])
    for query in "load_table", "libc.so":
        page.visit(f"{page.file.as_uri()}#search={query}")
        assert page.find("#table-note").text == "1 of 1 match"
    page.find("#sites .row").click()
    assert page.texts("tr.detail h3")[0] == "Stack that grew most"
    page.visit(f"{page.file.as_uri()}#search=absent")
    assert page.find("#table-note").text == "0 of 1 match"


def test_a_finding_in_workers_that_have_ended(page):
    page.open(record(compile_program("workers.c"), "together", 3, 2, interval="128k"))
    rows = page.texts("#processes tbody tr")
    assert ["growing" in row for row in rows] == [True, True, True, False]
    page.find(".finding").click()
    for _ in "clicked", "from the link":
        assert page.texts("#measures [aria-pressed=true]") == ["At peak"]
        assert re.match(r"[\d.]+ MiB .* take_job", page.find("#flame-detail").text)
        page.visit(page.browser.current_url)


def test_a_mapping_is_said_to_be_outside_the_flame_graph(page):
    page.open(forgotten_mappings())
    page.find(".finding").click()
    assert "shows the heap, and not mapped memory" in page.find("#finding-detail").text
    page.find("#search").send_keys("forget_mapping")
    assert "found in the finding on mapped memory" in page.find("#matches").text


def test_a_forking_server(page):
    folder = scratch() / "forking"
    heapprof("run", "-o", folder, "--", compile_program("forking_server.c"), "abort", status=134)
    page.open(folder)
    assert "31 processes · was killed by SIGABRT" in page.find("#facts").text
    page.find("#processes-more").click()
    rows = page.texts("#processes tbody tr")
    assert "growing" in rows[0] and len([row for row in rows if "was killed" in row]) == 2
    assert f"(pid {rows[0].split()[0]})" in page.texts("#memory .process")[0]
    page.find("#search").send_keys("render")
    assert page.find("#matches").text.startswith("0 B matched")  # the children have ended

    page.find("#processes th button").click()
    child = page.find("#processes .row td").text
    page.find("#processes .row").click()
    page.visit(page.browser.current_url)
    assert f"Only pid {child}" in page.find("#narrowed").text
    assert page.find("#matches").text.startswith("20.0 MiB matched")
    page.find("#widen").click()
    assert "log_request" in page.find(".finding").text


@functools.cache
def templates():
    return record(compile_program("templates.cc"))


def test_long_names_keep_what_tells_them_apart(page):
    page.open(templates())
    names = [re.sub(r" templates.cc:\d+", "", text) for text in page.texts("#sites td.name")]
    assert names[:2] == ["replication::internal::WriteAheadLogSegmentPool::add [Order]",
                         "internal::WriteAheadLogSegmentPool::add [Invoice]"]
    page.find(".finding").click()
    assert len(page.find("#flame-detail").text) < 200
    page.find("#flame-detail summary").click()
    assert "std::map<" in page.find("#flame-detail").text
    assert "Pool::add [Order]  templates.cc:" in heapprof("report", templates()).stdout


CONTRAST = """
    const pen = document.createElement("canvas").getContext("2d", {willReadFrequently: true});
    const light = (...colours) => {
      colours.forEach(colour => { pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1); });
      const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(part => part / 255)
        .map(part => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4);
      return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    return [...document.querySelectorAll(".finding .badge")].map(badge => {
      const own = getComputedStyle(badge), card = getComputedStyle(badge.closest(".finding"));
      const ratio = light(own.color) / light(card.backgroundColor, own.backgroundColor);
      return Math.max(ratio, 1 / ratio);
    });"""


def test_it_can_be_read_on_a_phone_and_in_either_theme(page):
    page.open(leaky_shop())
    assert "zooms in" in " ".join(page.texts(".keys"))
    assert page.script("return [70, 120, 5400, 119.7].map(formatTime)") == [
        "1 min 10 s", "2 min", "1 h 30 min", "2 min"]
    assert page.find(".halo").value_of_css_property("paint-order").startswith("stroke")
    for _ in "light", "dark":
        assert min(page.script(CONTRAST)) >= 4.5
        page.find("#theme").click()
    page.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
        "width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": True})
    try:
        page.open(templates())
        assert "MiB" in page.texts("#sites .row")[0]
        assert page.script("return document.getElementById('sites').getBoundingClientRect().right"
                           ) <= 390
    finally:
        page.browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_a_served_page_follows_the_program_to_its_end(browser, stage):
    site, page = Site(stage), Page(browser, None)
    stage.start(compile_program("shop.c"), 6, stdout=subprocess.DEVNULL,
                env={"LD_PRELOAD": stage.library, "HEAPPROF_SOCKET": stage.socket})
    wait_until(stage.pids, "the program")
    page.visit(site.url)
    page.find("#search").send_keys("shop")
    wait_until(lambda: page.texts("#sites .row"), "a call site")
    page.script("document.querySelector('#sites .row').click()")
    wait_until(lambda: re.match("1 call path grew, .*now ended", page.texts("h1")[0]), "its end")
    assert re.search(r"20\d\d.* \d+:\d\d", page.texts("#facts")[0])
    assert len(page.texts("tr.detail")) == 1 and "match" in page.texts("#table-note")[0]
    assert browser.get_log("browser") == []

    site.collector.stop()
    wait_until(lambda: "last view" in page.texts("#status")[0], "the page to notice")
    assert "open_session" in page.texts(".finding")[0]
    assert [entry["source"] for entry in browser.get_log("browser")] == ["network"]


def test_firefox_shows_it(tmp_path):
    file = tmp_path / "report.html"
    heapprof("report", leaky_shop(), "-o", file)
    file.write_text(file.read_text().replace("</body>", """<script>
        document.querySelector(".finding").click();
        console.log("shown", document.querySelector("#flame-detail code").textContent);
        </script></body>"""))
    (tmp_path / "user.js").write_text('user_pref("devtools.console.stdout.content", true);\n'
                                      'user_pref("network.dns.disabled", true);\n')
    result = subprocess.run(
        ["firefox-esr", "--headless", "--no-remote", "--profile", tmp_path, "--screenshot",
         tmp_path / "shot.png", file.as_uri()], capture_output=True, text=True, timeout=120,
        env={"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"})
    assert '"shown" "open_session' in result.stdout
    assert "report.html" not in result.stdout + result.stderr  # as an error in a script would be
