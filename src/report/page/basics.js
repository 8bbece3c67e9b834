/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Strings become text nodes, so no name can add markup.
 * @param {string} tag
 * @param {string} className
 * @param {...(Node|string)} children
 */
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

/**
 * @param {string} tag
 * @param {Record<string, string|number>} attributes
 * @param {...(Node|string)} children
 */
function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  node.append(...children);
  return node;
}

/** @param {number} bytes */
function formatSize(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  let unit = 0;
  for (; Math.abs(bytes) >= 1023.95; unit++) bytes /= 1024;
  return `${bytes.toFixed(unit > 0 ? 1 : 0)} ${units[unit]}`;
}

/** @param {number|null} bytes */
function formatError(bytes) {
  return bytes ? `± ${formatSize(bytes)}` : "";
}

/** @type {[string, number][]} */
const TIME_UNITS = [["µs", 1e-6], ["ms", 1e-3], ["s", 1], ["min", 60], ["h", 3600], ["d", 86400]];

/** @param {number} seconds */
function formatTime(seconds) {
  const [name, length] = TIME_UNITS.filter((unit) => unit[1] <= seconds).pop() || ["s", 1];
  return `${Number((seconds / length).toPrecision(3))} ${name}`;
}

/**
 * The rate and its error. Slow rates are per minute, hour or day.
 * @param {Rate} site
 */
function formatRate(site) {
  const rate = site.bytes_per_second;
  const units = TIME_UNITS.slice(2);
  const [name, length] = units.find((unit) => Math.abs(rate) * unit[1] >= 1024) || units[3];
  return [
    `${rate > 0 ? "+" : ""}${formatSize(rate * length)}/${name}`,
    `± ${formatSize(site.error_bytes_per_second * length)}/${name}`,
  ];
}

/**
 * @param {number} part
 * @param {number} whole
 */
function formatShare(part, whole) {
  return `${(whole > 0 ? 100 * part / whole : 0).toFixed(1)}%`;
}

/**
 * @param {Report} report
 * @param {{timeline?: number[], verdict?: Verdict, peak_bytes?: number|null}} site
 */
function sparkline(report, site) {
  const values = [0, ...(site.timeline || [])];
  // A spike that fell between two ticks is known from the peak.
  const times = report.timeline ? report.timeline.seconds : [];
  const peak = times.findIndex((time) => time >= (report.peak_seconds || 0)) + 1;
  if (peak > 0 && site.verdict === "transient") {
    values[peak] = Math.max(values[peak], site.peak_bytes || 0);
  }
  const top = Math.max(1, ...values);
  const points = values.map((value, i) => `${i},${(20 - 20 * value / top).toFixed(1)}`).join(" ");
  const last = Math.max(values.length - 1, 1);
  const frame = { viewBox: `0 0 ${last} 20`, preserveAspectRatio: "none" };
  return shape("svg", { class: "spark", "aria-hidden": "true", ...frame },
    shape("polygon", { points: `${points} ${last},20` }), shape("polyline", { points }));
}

/** @param {Site} site */
function badge(site) {
  return element("span", "badge", site.verdict);
}

/** @param {{name: string, place: string}} frame */
function frameLabel(frame) {
  return [frame.name, " ", element("span", "soft", frame.place)];
}

/** @param {string} colour */
function swatch(colour) {
  const node = element("i", "swatch");
  node.style.background = colour;
  return node;
}

// Red is kept for what grows.
const CALM_COLOURS = ["#5b7fe8", "#35b08a", "#9d7be0", "#41b3d1", "#d9b23f", "#7f9c4a", "#6c7a99"];
const GROWING_COLOURS = ["#e5484d", "#f0833a", "#d6589f"];
