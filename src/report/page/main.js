const FINDINGS_SHOWN = 4;
const PROCESSES_SHOWN = 4;
const RSS_COLOURS = [CALM_COLOURS[0], CALM_COLOURS[4], CALM_COLOURS[2], CALM_COLOURS[1], "#6c7a99"];

/** @param {Report} report */
function showHeading(report) {
  const main = report.processes.filter((process) => process.pid === report.pid).pop();
  const facts = [
    report.timeline ? `Recorded for ${formatTime(report.duration_seconds)}` : "One profile",
    report.processes.length > 1 ? `${report.processes.length} processes` : "",
    main ? main.ending || "still running" : "",
    report.interval === null ? "sampled at an unknown rate"
      : report.interval > 1 ? `one sample per ${formatSize(report.interval).replace(".0", "")}`
        : "every block",
  ];
  document.title = `${report.command || "Heap profile"} · heapprof`;
  byId("command").textContent = report.command;
  byId("headline").textContent = report.headline;
  byId("facts").textContent = facts.filter(Boolean).join(" · ");
  byId("advice").textContent = report.advice;
  byId("warnings").append(...report.warnings.map((text) => element("li", "", `Warning: ${text}`)));

  /** @type {[string, number|null, number|null][]} */
  const totals = [
    [report.moment === "difference" ? "Net change" : "Live heap",
      report.moment === "peak" ? null : report.live_bytes, report.error_bytes],
    ["Left by ended processes", report.left_behind_bytes || null, report.left_behind_error_bytes],
    ["Peak", report.peak_bytes, report.peak_error_bytes],
    ["Allocated", report.allocated_bytes, report.allocated_error_bytes],
  ];
  for (const [title, bytes, error] of totals) {
    if (bytes === null) continue;
    byId("totals").append(element("div", "", element("dt", "", title),
      element("dd", "", formatSize(bytes), element("small", "", formatError(error)))));
  }
}

/**
 * @param {Report} report
 * @param {Site} site
 */
function siteCard(report, site) {
  const atPeak = site.live_bytes < (site.peak_bytes || 0) / 10;
  const [figure, error] = atPeak
    ? [formatSize(site.peak_bytes || 0), `${formatError(site.peak_error_bytes)} at peak`]
    : [formatSize(site.live_bytes), formatError(site.error_bytes)];
  const name = element("p", "code clip", ...frameLabel(site));
  name.title = site.function;
  return element("article", `finding ${site.verdict}`,
    element("div", "top", badge(site), sparkline(report, site)),
    element("p", "figure", figure, " ", element("small", "", error)),
    name, element("p", "soft", explain(site)));
}

/**
 * @param {Report} report
 * @param {Finding} finding
 */
function findingCard(report, finding) {
  const [figure, error] = formatRate(finding), kind = finding.kind.replace("_", " ");
  const name = element("p", "code clip",
    ...frameLabel({ name: finding.function || kind, place: finding.place || "" }));
  name.title = finding.function || "";
  const callers = finding.callers.map((call) => call ? call.name : "…").join(" < ");
  const lines = [
    finding.allocated_in ? `Allocated in ${finding.allocated_in}.` : "",
    callers ? `Called from ${callers}.` : "",
    `Grew ${formatSize(finding.grown_bytes)} in ${finding.process}` +
      `${finding.pid === null ? "" : ` (pid ${finding.pid})`}.`,
    ...finding.advice,
  ];
  return element("article", "finding growing",
    element("div", "top", element("span", "badge", kind === "heap" ? "growing" : kind),
      sparkline(report, finding)),
    element("p", "figure", figure, " ", element("small", "", error)),
    name, element("p", "soft", lines.filter(Boolean).join(" ")));
}

/**
 * What grows, the fastest first, and then what is or was largest.
 * @param {Report} report
 */
function showFindings(report) {
  const size = (/** @type {Site} */ site) => Math.max(site.live_bytes, site.peak_bytes || 0);
  const others = report.sites.filter((site) => site.verdict !== "growing" && size(site) > 0)
    .sort((a, b) => size(b) - size(a));
  const room = Math.max(FINDINGS_SHOWN - report.findings.length, 0);
  byId("findings").append(...report.findings.map((finding) => findingCard(report, finding)),
    ...others.slice(0, room).map((site) => siteCard(report, site)));
}

/**
 * @param {Memory} memory
 * @param {RssPart[]} parts
 */
function rssOfProcess(memory, parts) {
  const present = parts.map((part, i) => ({ ...part, colour: RSS_COLOURS[i] }))
    .filter((part) => memory[part.key] > 0);
  const bars = present.map((part) => {
    const bar = element("i", "");
    bar.style.cssText = `flex: ${memory[part.key]}; background: ${part.colour}`;
    return bar;
  });
  const sampled = ["heap_bytes", "other_anonymous_bytes"], error = formatError(memory.error_bytes);
  const rows = present.map((part) => element("li", "", swatch(part.colour),
    element("b", "", `${part.estimated ? "~ " : ""}${formatSize(memory[part.key])}`), part.label,
    element("span", "soft", `${part.meaning} ${sampled.includes(part.key) ? error : ""}`)));
  const absent = memory.not_resident_bytes === 0 ? ""
    : `At least ${formatSize(memory.not_resident_bytes)} of its live heap is not resident.`;
  return element("div", "process",
    element("p", "", element("b", "", formatSize(memory.rss_bytes)), " in ",
      element("code", "", memory.name), element("span", "soft", ` (pid ${memory.pid}) at ` +
        `${formatTime(memory.seconds)}; highest ${formatSize(memory.highest_rss_bytes)}`)),
    element("div", "stacked", ...bars), element("ul", "parts", ...rows), element("p", "", absent));
}

/** @param {boolean} dark */
function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  byId("theme").textContent = dark ? "Light theme" : "Dark theme";
}

function start() {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  setTheme(prefersDark.matches);
  /** @type {PageData} */
  const data = JSON.parse(byId("data").textContent || "");
  const { report } = data;
  showHeading(report);
  if (report.timeline) showFindings(report);
  byId("timeline-section").hidden = !report.timeline;
  byId("memory-section").hidden = report.memory.length === 0;
  byId("memory").append(...report.memory.slice(0, PROCESSES_SHOWN)
    .map((memory) => rssOfProcess(memory, data.rssParts)));
  new SiteTable(report);
  const chart = report.timeline && new TimelineChart(report, report.timeline);
  const flame = new FlameGraph(data);

  const redraw = () => [chart, flame].forEach((view) => view && view.draw());
  const switchTheme = (/** @type {boolean} */ dark) => {
    setTheme(dark);
    redraw();
  };
  redraw();
  window.addEventListener("resize", redraw);
  prefersDark.addEventListener("change", (event) => switchTheme(event.matches));
  byId("theme").addEventListener("click",
    () => switchTheme(document.documentElement.dataset.theme !== "dark"));
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === flame.search) return;
    event.preventDefault();
    flame.search.focus();
  });
}

start();
