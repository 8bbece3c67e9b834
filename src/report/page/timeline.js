/** @typedef {{name: string, colour: string, values: number[]}} Band */

/**
 * The sites that took the most room, from the bottom up, with growing ones on top.
 * @param {Site[]} sites
 * @param {Timeline} timeline
 * @returns {Band[]}
 */
function timelineBands(sites, timeline) {
  const highest = Math.max(...timeline.live_bytes);
  const sized = sites.map((site) => ({ site, values: site.timeline || [] }))
    .map((band) => ({ ...band, top: Math.max(0, ...band.values) }))
    .sort((a, b) => b.top - a.top);
  const growing = sized.filter((band) => band.site.verdict === "growing")
    .slice(0, GROWING_COLOURS.length);
  const calm = sized.filter((band) => band.site.verdict !== "growing" && band.top > highest / 200)
    .slice(0, CALM_COLOURS.length - growing.length);
  // Steady sites go lowest, so that changes in the others do not move them up and down.
  const order = ["startup", "plateau", "unknown", "transient"];
  calm.sort((a, b) => order.indexOf(a.site.verdict) - order.indexOf(b.site.verdict));
  const bands = [...calm, ...growing].map(({ site, values }, i) => ({
    name: site.name,
    values,
    colour: i < calm.length ? CALM_COLOURS[i] : GROWING_COLOURS[i - calm.length],
  }));
  const rest = timeline.live_bytes
    .map((total, tick) => bands.reduce((left, band) => left - band.values[tick], total));
  if (rest.some((bytes) => bytes > 0)) {
    bands.splice(calm.length, 0, { name: "other", values: rest, colour: "var(--other)" });
  }
  return bands;
}

/**
 * A round step that divides `span` seconds into at most `count` parts.
 * @param {number} span
 * @param {number} count
 */
function timeStep(span, count) {
  const steps = TIME_UNITS.flatMap(([, length], unit) =>
    [1, 2, 5, 10, 20, 50, 100, 200, 500].map((factor) => factor * length)
      .filter((step) => unit + 1 === TIME_UNITS.length || step <= TIME_UNITS[unit + 1][1] / 2));
  return steps.find((step) => span / step <= count) || span;
}

class TimelineChart {
  /**
   * @param {Report} report
   * @param {Timeline} timeline
   * @param {RssPart[]} parts
   */
  constructor(report, timeline, parts) {
    this.report = report;
    this.timeline = timeline;
    this.ofSites = timelineBands(report.sites, timeline);
    this.ofRss = parts.map(({ key, label }, i) => (
      { name: label, colour: RSS_COLOURS[i], values: timeline.rss_parts[key] }))
      .filter((band) => band.values.some((bytes) => bytes > 0));
    this.bands = this.ofSites;
    this.ofFindings = report.findings.slice(0, GROWING_COLOURS.length).map((finding, i) => (
      { name: finding.label || finding.title, colour: GROWING_COLOURS[i],
        values: finding.timeline }));
    this.curves = this.ofFindings;
    this.box = byId("timeline");
    this.last = timeline.seconds.length - 1;
    this.tick = this.last;
    this.cursor = shape("line", { class: "cursor" });
    this.area = { left: 62, right: 0, top: 22, bottom: 226 };
    this.ceiling = 1;
    this.withRss = /** @type {HTMLInputElement} */ (byId("with-rss"));

    this.withRss.onchange = () => this.draw();
    this.box.onpointermove = (event) => {
      const x = event.clientX - this.box.getBoundingClientRect().left;
      const after = timeline.seconds.findIndex((time) => this.x(time) >= x);
      this.select(after < 0 ? this.last : after);
    };
    this.box.onpointerleave = () => this.select(this.last);
    this.box.onkeydown = (event) => {
      const move = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
      if (move === undefined) return;
      event.preventDefault();
      this.select(Math.max(0, Math.min(this.last, this.tick + move)));
    };
  }

  /** @param {number} time */
  x(time) {
    const { start_seconds: start, seconds } = this.timeline;
    const share = (time - start) / (seconds[this.last] - start || 1);
    return this.area.left + share * (this.area.right - this.area.left);
  }

  /** @param {number} bytes */
  y(bytes) {
    const { top, bottom } = this.area;
    return bottom - Math.min(bytes / this.ceiling, 1) * (bottom - top);
  }

  /** @param {number[]} values */
  points(values) {
    return values.map((bytes, tick) => `${this.x(this.timeline.seconds[tick])},${this.y(bytes)}`);
  }

  axes() {
    const { left, right, bottom } = this.area;
    const parts = [];
    const step = Math.pow(2, Math.max(0, Math.ceil(Math.log2(this.ceiling / 6))));
    for (let bytes = 0; bytes <= this.ceiling; bytes += step) {
      const y = this.y(bytes);
      parts.push(shape("line", { class: "grid", x1: left, x2: right, y1: y, y2: y }),
        shape("text", { x: left - 8, y: y + 4, "text-anchor": "end" },
          formatSize(bytes).replace(".0", "")));
    }
    const start = this.timeline.start_seconds, end = this.timeline.seconds[this.last];
    const pace = timeStep(end - start, (right - left) / 80);
    for (let i = Math.ceil(start / pace - 0.1); i * pace <= end; i++) {
      parts.push(shape("text", { x: this.x(i * pace), y: bottom + 17, "text-anchor": "middle" },
        formatTime(i * pace)));
    }
    return parts;
  }

  areas() {
    const origin = `${this.area.left},${this.area.bottom}`;
    let below = this.timeline.seconds.map(() => 0);
    return this.bands.map((band) => {
      const above = below.map((bytes, tick) => bytes + band.values[tick]);
      const points = [origin, ...this.points(above), ...this.points(below).reverse()].join(" ");
      below = above;
      return shape("polygon", { points, style: `fill: ${band.colour}`, opacity: 0.88 });
    });
  }

  // A short spike falls between ticks, and may be far off the scale.
  peakMark() {
    const { peak_seconds: time, peak_bytes: bytes } = this.report;
    if (time === null || !bytes) return [];
    const x = Math.max(this.area.left, Math.min(this.x(time), this.area.right)), y = this.y(bytes);
    const onLeft = x > this.area.right - 130;
    const spike = bytes > Math.max(...this.timeline.live_bytes) * 1.1;
    return [
      shape("line", { class: "peak", x1: x, x2: x, y1: y, y2: spike ? this.area.bottom : y }),
      shape("circle", { class: "peak", cx: x, cy: y, r: 2.5 }),
      shape("text",
        { class: "halo", x: x + (onLeft ? -7 : 7), y: y - 7, "text-anchor": onLeft
          ? "end" : "start" },
        `peak ${formatSize(bytes)}${bytes > this.ceiling ? " ↑" : ""}`),
    ];
  }

  // The RSS chart is the default when the first finding is outside the heap.
  showsRss() {
    const [first] = this.report.findings;
    return chosen("chart")
      ? chosen("chart") === "rss" : first !== undefined && first.kind !== "heap";
  }

  draw() {
    const showsRss = this.showsRss();
    showTabs(byId("charts"), Number(showsRss), (index) => {
      choose({ chart: index ? "rss" : "heap" });
      this.draw();
    });
    this.bands = showsRss ? this.ofRss : this.ofSites;
    this.curves = this.ofFindings.filter(({ name, values }) =>
      !this.bands.some((band) => band.name === name && `${band.values}` === `${values}`));
    this.area.right = this.box.clientWidth - 14;
    const rss = this.withRss.checked || showsRss ? this.timeline.rss_bytes : [];
    this.ceiling = 1.05 * Math.max(1, ...showsRss ? [] : this.timeline.live_bytes, ...rss);
    const curves =
      this.curves.flatMap(({ values, colour }) => ["var(--card); stroke-width: 5", colour]
      .map((ink) => shape("polyline",
        { class: "curve", points: this.points(values).join(" "), style: `stroke: ${ink}` })));
    const points = this.points(rss).filter((_, tick) => rss[tick] > 0).join(" ");
    this.box.replaceChildren(shape("svg", { width: this.box.clientWidth, height: 248 },
      ...this.axes(), ...this.areas(), shape("polyline", { class: "rss", points }),
      ...curves, ...showsRss ? [] : this.peakMark(), this.cursor));
    this.select(this.tick);
  }

  /** @param {number} tick */
  select(tick) {
    this.tick = tick;
    const time = this.timeline.seconds[tick], x = this.x(time);
    const line = { x1: x, x2: x, y1: this.area.top, y2: this.area.bottom };
    for (const [name, value] of Object.entries(line)) this.cursor.setAttribute(name, `${value}`);
    this.cursor.style.opacity = tick === this.last ? "0" : "1";
    const rss = this.timeline.rss_bytes[tick];
    const entry = (/** @type {Band} */ band, /** @type {string} */ style) => element("li", style,
      swatch(band.colour), element("span", "clip code", shortName(band.name, 24)),
      element("b", "", formatSize(band.values[tick])));
    byId("legend-time").textContent =
      `At ${formatTime(time)}: ${formatSize(this.timeline.live_bytes[tick])} live`;
    byId("legend").replaceChildren(
      element("li", "", element("i", "swatch rss"), element("span", "clip", "RSS"),
        element("b", "", rss > 0 ? formatSize(rss) : "not read")),
      ...this.curves.map((curve) => entry(curve, "line")),
      ...this.bands.map((band) => entry(band, "area")).reverse());
  }
}
