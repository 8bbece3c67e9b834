/**
 * @typedef {object} Column
 * @property {string} title
 * @property {(site: Site) => (Node|string)[]} cell
 * @property {(site: Site) => number|string} [key] numbers sort downwards at first, text upwards
 * @property {boolean} [timed] whether it needs a timeline
 */

const ROWS_AT_A_TIME = 25;
const VERDICT_ORDER = ["transient", "startup", "plateau", "unknown", "growing"];

/**
 * @param {string} title
 * @param {"live"|"peak"|"allocated"} measure
 * @returns {Column}
 */
function amountColumn(title, measure) {
  const key = (/** @type {Site} */ site) => site[/** @type {const} */ (`${measure}_bytes`)] || 0;
  const error = measure === "live" ? "error_bytes"
    : /** @type {const} */ (`${measure}_error_bytes`);
  return {
    title, key, timed: measure === "peak",
    cell: (site) => [formatSize(key(site)), element("small", "", formatError(site[error]))],
  };
}

/**
 * @param {Report} report
 * @returns {Column[]}
 */
function tableColumns(report) {
  /** @type {Column[]} */
  const columns = [
    { title: "Verdict", key: (site) => VERDICT_ORDER.indexOf(site.verdict),
      cell: (site) => [badge(site)] },
    { title: "Call site", key: (site) => site.name,
      cell: (site) => [element("button", "code clip", ...frameLabel(site))] },
    { title: "Trend", timed: true, cell: (site) => [sparkline(report, site)] },
    { title: "Growth", timed: true,
      key: (site) => site.verdict === "growing" ? site.bytes_per_second : 0,
      cell: (site) => site.verdict !== "growing" ? []
        : [formatRate(site)[0], element("small", "", formatRate(site)[1])] },
    ...(report.moment === "peak" ? [] : [amountColumn("Live", "live")]),
    amountColumn("At peak", "peak"),
    amountColumn("Allocated", "allocated"),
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
  return [
    element("p", "", explain(site)),
    element("div", "split",
      element("div", "", element("h3", "", "Heaviest stack"), element("ol", "code", ...frames)),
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

class SiteTable {
  /** @param {Report} report */
  constructor(report) {
    this.report = report;
    this.sites = [...report.sites];
    this.columns = tableColumns(report);
    this.table = /** @type {HTMLTableElement} */ (byId("sites"));
    this.body = this.table.tBodies[0];
    this.shown = 0;
    this.heads = this.columns.map(({ key, title }, i) => {
      const head = element("th", "", key ? element("button", "", title) : title);
      head.addEventListener("click", () => this.sort(i));
      return head;
    });
    this.table.createTHead().append(element("tr", "", ...this.heads));
    const first = report.moment === "peak" ? "At peak" : "Live";
    this.heads[this.columns.findIndex((column) => column.title === first)]
      .setAttribute("aria-sort", "descending");
    byId("more").addEventListener("click", () => this.extend(4 * ROWS_AT_A_TIME));
    byId("table-note").textContent = report.site_count > this.sites.length
      ? `The largest ${this.sites.length} of ${report.site_count}` : "";
    this.extend(ROWS_AT_A_TIME);
  }

  /** @param {number} index */
  sort(index) {
    const { key } = this.columns[index], head = this.heads[index];
    if (!key || this.sites.length === 0) return;
    const before = head.getAttribute("aria-sort");
    const rising = before ? before === "descending" : typeof key(this.sites[0]) === "string";
    this.heads.forEach((each) => each.removeAttribute("aria-sort"));
    head.setAttribute("aria-sort", rising ? "ascending" : "descending");
    const sign = rising ? 1 : -1;
    this.sites.sort((a, b) => sign * (Number(key(a) > key(b)) - Number(key(a) < key(b))));
    this.body.replaceChildren();
    this.shown = 0;
    this.extend(ROWS_AT_A_TIME);
  }

  /** @param {number} count */
  extend(count) {
    this.body.append(...this.sites.slice(this.shown, this.shown + count).map((s) => this.row(s)));
    this.shown += count;
    byId("more").hidden = this.shown >= this.sites.length;
  }

  /** @param {Site} site */
  row(site) {
    const row = element("tr", `row ${site.verdict}`, ...this.columns.map(
      (column, i) => element("td", i === 1 ? "site" : "", ...column.cell(site))));
    const button = /** @type {HTMLElement} */ (row.querySelector("button"));
    button.title = site.function;
    button.setAttribute("aria-expanded", "false");
    row.addEventListener("click", () => {
      const open = button.getAttribute("aria-expanded") === "true";
      button.setAttribute("aria-expanded", `${!open}`);
      if (open) {
        /** @type {Element} */ (row.nextElementSibling).remove();
      } else {
        const cell = element("td", "", ...siteDetail(this.report, site));
        cell.setAttribute("colspan", `${this.columns.length}`);
        row.after(element("tr", `detail ${site.verdict}`, cell));
      }
    });
    return row;
  }
}
