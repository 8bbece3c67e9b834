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

/**
 * What `live_bytes` stands for, which in a single profile need not be a live heap.
 * @param {Report} report
 */
function liveTitles(report) {
  if (report.moment === "difference") {
    return { total: "Net change", column: "Change", tab: "Gains" };
  }
  if (report.of_mappings) return { total: "Resident", column: "Resident", tab: "Resident" };
  return { total: "Live heap", column: "Live", tab: "Live" };
}

/** @type {[string, number][]} */
const TIME_UNITS = [["µs", 1e-6], ["ms", 1e-3], ["s", 1], ["min", 60], ["h", 3600], ["d", 86400]];

/** @param {number} seconds */
function formatTime(seconds) {
  const unit = TIME_UNITS.filter((each) => each[1] <= seconds).length - 1;
  const [name, length] = TIME_UNITS[unit] || ["s", 1];
  if (length <= 1) return `${Number((seconds / length).toPrecision(3))} ${name}`;
  const [partName, part] = TIME_UNITS[unit - 1], parts = Math.round(seconds / part);
  const rest = parts % (length / part);
  return `${Math.floor(parts * part / length)} ${name}${rest > 0 ? ` ${rest} ${partName}` : ""}`;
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

/**
 * Drops outer namespaces, since the end of a name is what distinguishes it.
 * @param {string} name
 * @param {number} room
 */
function shortName(name, room = 60) {
  let tail = name;
  while (tail.length > room && tail.includes("::")) tail = tail.slice(tail.indexOf("::") + 2);
  if (tail.length <= room) return tail;
  const tag = / \[[^[]*\]$/.exec(tail), end = tag && tag[0].length < room - 3 ? tag[0] : "";
  return `${tail.slice(0, room - 1 - end.length)}…${end}`;
}

/** @param {Call} frame */
function frameLabel(frame) {
  return [shortName(frame.label || frame.name), " ", element("span", "soft", frame.place)];
}

/**
 * @param {Call[]} stack
 * @param {string} query in lower case
 */
function stackMatches(stack, query) {
  return stack.some((call) =>
    `${call.label || call.name} ${call.place}`.toLowerCase().includes(query));
}

/**
 * Collapsed, since a full name may have thousands of characters.
 * @param {string} shown
 * @param {string} whole
 */
function fullName(shown, whole) {
  return !whole || whole === shortName(shown) ? []
    : [element("details", "", element("summary", "", "Full name"), element("code", "", whole))];
}

/** A drag that selects text must not count as a click. */
function isSelecting() {
  return String(getSelection()) !== "";
}

/**
 * @param {HTMLElement} group
 * @param {number} chosen
 * @param {(index: number) => void} choose
 */
function showTabs(group, chosen, choose) {
  group.querySelectorAll("button").forEach((button, i) => {
    button.setAttribute("aria-pressed", `${i === chosen}`);
    button.onclick = () => choose(i);
  });
}

/** @param {string} colour */
function swatch(colour) {
  const node = element("i", "swatch");
  node.style.background = colour;
  return node;
}

// Red is reserved for what grows.
const CALM_COLOURS = ["#5b7fe8", "#35b08a", "#9d7be0", "#41b3d1", "#d9b23f", "#7f9c4a", "#6c7a99"];
const GROWING_COLOURS = ["#e5484d", "#f0833a", "#d6589f"];
const RSS_COLOURS = [0, 3, 1, 2, 5, 4, 6].map((i) => CALM_COLOURS[i]).concat("#b9c0cc");
