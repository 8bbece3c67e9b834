const VERDICT_ORDER = ["transient", "startup", "plateau", "unknown", "growing"];

/**
 * @param {string} title
 * @param {"live"|"peak"|"allocated"} measure
 * @returns {Column<Site>}
 */
function amountColumn(title, measure) {
  const key = (/** @type {Site} */ site) => site[/** @type {const} */ (`${measure}_bytes`)] || 0;
  const error = measure === "live" ? "error_bytes"
    : /** @type {const} */ (`${measure}_error_bytes`);
  return {
    title, key, timed: measure === "peak", style: measure === "allocated" ? "minor" : "",
    cell: (site) => [formatSize(key(site)), element("small", "", formatError(site[error]))],
  };
}

/**
 * @param {Report} report
 * @returns {Column<Site>[]}
 */
function tableColumns(report) {
  /** @type {Column<Site>[]} */
  const columns = [
    { title: "Verdict", style: "minor", key: (site) => VERDICT_ORDER.indexOf(site.verdict),
      cell: (site) => [badge(site)] },
    { title: "Call site", style: "name", key: (site) => site.name,
      cell: (site) => [element("span", "code", ...frameLabel(site))] },
    { title: "Trend", style: "minor", timed: true, cell: (site) => [sparkline(report, site)] },
    { title: "Growth", style: "minor", timed: true,
      key: (site) => site.verdict === "growing" ? site.bytes_per_second : 0,
      cell: (site) => site.verdict !== "growing" ? []
        : [formatRate(site)[0], element("small", "", formatRate(site)[1])] },
    ...(report.moment === "peak" ? [] : [amountColumn(liveTitles(report).column, "live")]),
    amountColumn("At peak", "peak"),
    ...(report.allocated_bytes === null ? [] : [amountColumn("Allocated", "allocated")]),
  ];
  return columns.filter((column) => report.timeline !== null || !column.timed);
}

/**
 * @param {string} title
 * @param {number[]} values
 * @param {(index: number) => string} label
 */
function histogram(title, values, label) {
  const top = Math.max(0, ...values);
  const rows = values.map((bytes, i) => {
    const bar = element("i", "");
    bar.style.width = formatShare(bytes, top);
    return element("li", "", element("span", "", label(i)), bar,
      element("b", "", formatSize(bytes)));
  }).filter((_, i) => values[i] > 0);
  return top === 0 ? [] : [element("h3", "", title), element("ul", "histogram", ...rows)];
}

/**
 * @param {Report} report
 * @param {Site} site
 */
function siteDetail(report, site) {
  const ages = site.live_bytes_by_age || [], lifetimes = site.freed_bytes_by_lifetime || [];
  const { start_seconds: start, seconds } = report.timeline || { start_seconds: 0, seconds: [0] };
  const part = (seconds[seconds.length - 1] - start) / ages.length;
  const frames = site.stack.map((frame, i) => i < site.folded_frames
    ? element("li", "folded", ...frameLabel(frame), " (folded)")
    : element("li", "", ...frameLabel(frame)));
  const title = site.verdict === "growing" ? "Stack that grew most" : "Heaviest stack";
  return [
    element("p", "", explain(site)), ...fullName(site.name, site.function),
    element("div", "split",
      element("div", "", element("h3", "", title), element("ol", "code", ...frames)),
      element("div", "",
        ...histogram("Live bytes by age", ages, (i) => `up to ${formatTime((i + 1) * part)}`),
        ...histogram("Freed bytes by lifetime", lifetimes, (i) => i + 1 < lifetimes.length
          ? `under ${formatTime(10 ** (i - 5))}` : "longer"))),
  ];
}

/** @param {Site} site */
function explain(site) {
  const advice = site.advice || "";
  return {
    growing: site.freed_at_exit ? "Grew until the process began to exit."
      : "Takes more than it gives back.",
    plateau: "Rose to a level, and stays there.",
    startup: "Allocated at the start, and kept.",
    transient: "Comes and goes.",
    unknown: `${advice.charAt(0).toUpperCase()}${advice.slice(1)}.`,
  }[site.verdict];
}

/**
 * Whole paths and line numbers, which the flame graph's names lack.
 * @param {Site} site
 * @param {string} query
 */
function siteMatches(site, query) {
  return [site.function, site.file, site.module].some((text) => text.toLowerCase().includes(query))
    || stackMatches(site.stack, query);
}

// Expanded rows stay open across sorting, searching and updates.
const openSites = new Set();

/**
 * @param {Report} report
 * @param {Site} site
 * @param {HTMLElement} row
 */
function withDetail(report, site, row) {
  const key = `${site.name} ${site.function} ${site.place}`;
  const detail = element("tr", `detail ${site.verdict}`);
  const show = () => {
    row.setAttribute("aria-expanded", `${openSites.has(key)}`);
    detail.hidden = !openSites.has(key);
    if (detail.hidden || detail.firstChild) return;
    const cell = element("td", "", ...siteDetail(report, site));
    cell.setAttribute("colspan", `${row.children.length}`);
    detail.append(cell);
  };
  row.classList.add(site.verdict);
  onActivate(row, () => {
    if (!openSites.delete(key)) openSites.add(key);
    show();
  });
  show();
  return [row, detail];
}

// The rows last shown. Most keys typed into the search leave them the same, and need no redraw.
/** @type {{report: Report|null, sites: Site[]}} */
let listed = { report: null, sites: [] };

/**
 * @param {View} view
 * @param {boolean[]|null} wanted for each name of the tree, whether the search matches it
 */
function showSites({ report, tree }, wanted) {
  const query = chosen("search").trim().toLowerCase();
  const sites = report.sites.filter((site, i) =>
    !wanted || tree.sites[i].some((name) => wanted[name]) || siteMatches(site, query));
  byId("table-note").textContent = query !== "" ? `${sites.length} of ${report.sites.length} match`
    : report.site_count > sites.length ? `The largest ${sites.length} of ${report.site_count}` : "";
  if (report === listed.report && sites.length === listed.sites.length &&
      sites.every((site, i) => site === listed.sites[i])) return;
  listed = { report, sites };
  showTable("sites", tableColumns(report), sites, (site, row) => withDetail(report, site, row));
}
