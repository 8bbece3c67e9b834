/** @param {Report} report */
function formatDate(report) {
  return new Date(report.unix_seconds * 1000).toLocaleString(undefined, { timeZoneName: "short" });
}

/** @param {Report} report */
function showHeading(report) {
  const main = report.processes.filter((process) => process.pid === report.pid).pop();
  const count = new Set(report.processes.map((process) => process.pid)).size;
  const failed = report.processes.filter((each) => each.failed && each.pid !== report.pid);
  const facts = [
    report.unix_seconds > 0 ? formatDate(report) : "",
    report.timeline ? `Recorded for ${formatTime(report.duration_seconds)}` : "One profile",
    count > 1 ? `${count} processes` : "",
    main ? main.ending || "still running" : "",
    report.survivors,
    failed.length > 1 ? `${failed.length} others failed`
      : failed.map((each) => `pid ${each.pid} ${each.ending}`).join(),
    report.of_mappings ? "" : report.interval === null ? "sampled at an unknown rate"
      : report.interval > 1 ? `one sample per ${formatSize(report.interval).replace(".0", "")}`
        : "every block",
  ];
  document.title = `${report.command || "Heap profile"} · heapprof`;
  byId("command").textContent = report.command;
  byId("headline").textContent = report.headline;
  byId("facts").textContent = facts.filter(Boolean).join(" · ");
  byId("advice").textContent = report.advice;
  byId("warnings").replaceChildren(
    ...report.warnings.map((text) => element("li", "", `Warning: ${text}`)));

  /** @type {[string, number|null, number|null][]} */
  const totals = [
    [liveTitles(report).total, report.moment === "peak" ? null : report.live_together_bytes,
      report.live_together_error_bytes],
    ["Left by ended processes", report.left_behind_bytes || null, report.left_behind_error_bytes],
    ["Peak", report.peak_bytes, report.peak_error_bytes],
    [report.moment === "difference" ? "Change in allocated" : "Allocated",
      report.allocated_bytes, report.allocated_error_bytes],
  ];
  byId("totals").replaceChildren();
  for (const [title, bytes, error] of totals) {
    if (bytes === null) continue;
    byId("totals").append(element("div", "", element("dt", "", title),
      element("dd", "", formatSize(bytes), element("small", "", formatError(error)))));
  }
}

/** @param {boolean} dark */
function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  byId("theme").textContent = dark ? "Light theme" : "Dark theme";
}

/**
 * @param {Document} source
 * @param {string} id
 */
function readJson(source, id) {
  return JSON.parse(/** @type {HTMLScriptElement} */ (source.getElementById(id)).text);
}

class Page {
  /** @param {Setup} setup */
  constructor(setup) {
    this.setup = setup;
    this.source = document;
    this.whole = this.read("all");
    this.view = this.whole;
    /** @type {{draw: () => void}[]} */
    this.drawings = [];
  }

  /**
   * @param {string} id a pid, or "all"
   * @returns {View}
   */
  read(id) {
    return readJson(this.source, `view-${id}`);
  }

  /** @param {Document} source */
  update(source) {
    this.source = source;
    this.whole = this.read("all");
    this.show();
  }

  /** @param {string} pid empty for all */
  narrow(pid) {
    choose({ pid, finding: "", zoom: "" });
    this.show();
    scrollTo(0, 0);
  }

  show() {
    const hasView = (/** @type {string} */ id) => this.source.getElementById(`view-${id}`) !== null;
    const pid = hasView(chosen("pid")) ? chosen("pid") : "";
    this.view = pid ? this.read(pid) : this.whole;
    const { report } = this.view;
    showHeading(report);
    byId("narrowed").hidden = !pid;
    /** @type {Element} */ (byId("narrowed").firstChild).textContent = `Only pid ${pid} is shown.`;
    byId("timeline-section").hidden = !report.timeline;
    showMemory(report, this.setup.rssParts);
    showProcesses(this.whole.report, hasView, (next) => this.narrow(next));
    const chart =
      report.timeline && new TimelineChart(report, report.timeline, this.setup.rssParts);
    if (chart) chart.draw();
    const flame = new FlameGraph(this.view);
    showSites(this.view, flame.wanted);
    showFindings(report, flame);
    this.drawings = chart ? [chart, flame] : [flame];
    if (flame.search.value !== chosen("search")) flame.search.value = chosen("search");
    flame.search.oninput = () => {
      choose({ search: flame.search.value }, TYPING_DELAY_MS);
      flame.find();
      showSites(this.view, flame.wanted);
    };
  }
}

function start() {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  setTheme(prefersDark.matches);
  readAddress();
  const page = new Page(readJson(document, "setup"));
  page.show();
  if (page.setup.isLive && location.protocol !== "file:") {
    byId("status").textContent = "Live: this page keeps itself up to date.";
    keepCurrent((source) => page.update(source), () => {
      byId("status").textContent = "The program has ended, or its collector has stopped. This is " +
        `the last view, of ${formatDate(page.whole.report)}; the output folder has the rest.`;
      byId("status").className = "stopped";
      byId("facts").textContent =
        `${byId("facts").textContent}`.replace("still running", "running then");
    }, 0);
  }

  const redraw = () => page.drawings.forEach((drawing) => drawing.draw());
  const switchTheme = (/** @type {boolean} */ dark) => {
    setTheme(dark);
    redraw();
  };
  window.onresize = redraw;
  window.onhashchange = () => {
    readAddress();
    page.show();
  };
  prefersDark.onchange = (event) => switchTheme(event.matches);
  byId("widen").onclick = () => page.narrow("");
  byId("theme").onclick = () => switchTheme(document.documentElement.dataset.theme !== "dark");
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === byId("search")) return;
    event.preventDefault();
    byId("search").focus();
  });
}

start();
