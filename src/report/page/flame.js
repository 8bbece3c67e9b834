/** @typedef {{node: number, depth: number, x: number, wide: number}} Box */

const ROW_HEIGHT = 22;
// A canvas cannot be much taller; zooming reaches the rows below.
const MOST_ROWS = 300;
const MEASURES = ["live", "peak", "allocated"];

/**
 * The graph shows the heap, and no other memory.
 * @param {Finding} finding
 */
function isInFlameGraph(finding) {
  return finding.kind === "heap";
}

class FlameGraph {
  /** @param {View} view */
  constructor({ tree, report }) {
    this.tree = new CallTree(tree);
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("flame"));
    this.pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.search = /** @type {HTMLInputElement} */ (byId("search"));
    this.growing = new Set([
      ...report.sites.filter((site) => site.verdict === "growing").map((site) => site.function),
      ...report.findings.filter(isInFlameGraph).map((finding) => finding.full_name)]);
    this.findingsOutside = report.findings.filter((finding) => !isInFlameGraph(finding));
    this.zoomed = chosen("zoom")
      ? Math.max(this.tree.pathHashes().indexOf(parseInt(chosen("zoom"), 36)), 0) : 0;
    /** @type {number[]} */
    this.matches = [];
    this.selected = 0;
    this.measure = 0;
    /** @type {boolean[]|null} */
    this.wanted = null;
    /** @type {Box[]} */
    this.boxes = [];

    this.titles = [liveTitles(report).tab, "At peak", "Allocated"];
    const isKnown = [true, report.peak_bytes !== null, report.allocated_bytes !== null];
    byId("measures").querySelectorAll("button").forEach((button, i) => {
      button.textContent = this.titles[i];
      button.hidden = !isKnown[i];
    });
    byId("reset").onclick = () => this.zoom(0);
    this.canvas.onclick = (event) => this.zoom(this.nodeAt(event));
    this.canvas.onpointermove = (event) => this.describe(this.nodeAt(event));
    this.canvas.onpointerleave = () => this.describe(this.selected);
    this.canvas.onkeydown = (event) => this.press(event);
    this.search.onkeydown = (event) => {
      if (event.key === "Enter") this.goToNextMatch();
    };
    const empty = report.live_bytes === 0 && report.peak_bytes !== null;
    const measure = MEASURES.indexOf(chosen("measure"));
    this.show(isKnown[measure] ? measure : Number(report.moment === "peak" || empty));
  }

  /** @param {number} measure */
  show(measure) {
    showTabs(byId("measures"), measure, (next) => {
      choose({ measure: MEASURES[next] });
      this.show(next);
    });
    this.measure = measure;
    this.tree.weigh(measure);
    while (this.zoomed !== 0 && this.tree.bytes[this.zoomed] === 0) {
      this.zoomed = this.tree.parent(this.zoomed);
    }
    this.selected = this.zoomed;
    this.match();
    this.draw();
  }

  /**
   * Zooms to a finding's frame. What it gained may have been freed, or gone with its process, so
   * this moves to a measure in which the frame holds a fair part of that.
   * @param {Finding} finding
   */
  goTo(finding) {
    const names = finding.stack.map((call) => call.label || call.name);
    const path = names.slice(Math.max(names.indexOf(finding.label || ""), 0));
    for (const measure of new Set([this.measure, ...MEASURES.keys()])) {
      this.tree.weigh(measure);
      const node = this.tree.closestTo(path);
      if (node === 0 || this.tree.bytes[node] < finding.grown_bytes / 10) continue;
      if (measure !== this.measure) choose({ measure: MEASURES[measure] });
      this.show(measure);
      this.zoom(node);
      return;
    }
    this.show(this.measure);
    this.zoom(0);
  }

  /**
   * For a search with no match in this view, a hint at where it does match.
   * @param {string} query
   * @param {boolean[]} wanted
   */
  elsewhere(query, wanted) {
    const found = this.tree.measuresWith(wanted);
    const views = this.titles.filter((_, measure) => found[measure]);
    if (views.length > 0) return `; found under ${views.join(" and ")}`;
    const outside = this.findingsOutside.find((finding) => stackMatches(finding.stack, query));
    if (outside) return `; found in the finding on ${outside.title}, which this graph leaves out`;
    return this.tree.source.folded.some((name) => wanted[name])
      ? "; found in folded frames, which the table's stacks show" : "";
  }

  // A search changes only colours, so the layout stays.
  find() {
    this.match();
    this.paint();
  }

  match() {
    const query = chosen("search").trim().toLowerCase();
    const { names, functions, places } = this.tree.source, { bytes } = this.tree;
    this.wanted = query === "" ? null
      : names.map((name, i) =>
        `${name} ${functions[i]} ${places[i]}`.toLowerCase().includes(query));
    this.matches = this.wanted ? this.tree.outermost(this.wanted) : [];
    const sum = this.matches.reduce((total, node) => total + bytes[node], 0);
    byId("matches").textContent = !this.wanted ? ""
      : `${formatSize(sum)} matched (${formatShare(sum, bytes[0])})` +
        (sum === 0 ? this.elsewhere(query, this.wanted) : "");
  }

  goToNextMatch() {
    const order = this.matches.sort((a, b) => this.tree.bytes[b] - this.tree.bytes[a] || a - b);
    if (order.length > 0) this.zoom(order[(order.indexOf(this.zoomed) + 1) % order.length]);
  }

  /** @param {number} node */
  zoom(node) {
    this.zoomed = this.selected = node;
    choose({ zoom: node === 0 ? "" : this.tree.pathHashes()[node].toString(36) });
    this.draw();
    this.scrollTo(node);
  }

  /** @param {number} node */
  scrollTo(node) {
    const box = this.boxes.find((each) => each.node === node), view = byId("flame-scroll");
    if (box) view.scrollTop = box.depth * ROW_HEIGHT - view.clientHeight / 2;
  }

  /** @param {MouseEvent} event */
  nodeAt({ offsetX: x, offsetY: y }) {
    const depth = Math.floor(y / ROW_HEIGHT);
    const hit = this.boxes.find((box) => box.depth === depth && x >= box.x && x < box.x + box.wide);
    return hit ? hit.node : this.zoomed;
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const node = this.selected, parent = this.tree.parent(node);
    const siblings = node === this.zoomed ? [node] : this.tree.children(parent);
    const place = siblings.indexOf(node);
    const target = {
      ArrowUp: parent, ArrowDown: this.tree.children(node)[0],
      ArrowLeft: siblings[place - 1], ArrowRight: siblings[place + 1], Enter: node, Escape: 0,
    };
    if (!(event.key in target)) return;
    event.preventDefault();
    const next = target[/** @type {keyof target} */ (event.key)];
    if (next === undefined) return;
    if (!event.key.startsWith("Arrow") || next < this.zoomed) {
      this.zoom(next);
      return;
    }
    this.selected = next;
    this.paint();
    this.scrollTo(next);
  }

  /** @param {number} node */
  describe(node) {
    const bytes = this.tree.bytes[node], variance = this.tree.variance[node];
    const error = bytes > 0 ? 1.96 * Math.sqrt(variance + (variance / bytes) ** 2) : 0;
    const name = this.tree.name(node), index = this.tree.nameIndex(node);
    const { functions, places } = this.tree.source;
    const share = formatShare(bytes, this.tree.bytes[0]);
    byId("flame-detail").replaceChildren(element("b", "", formatSize(bytes)), " ",
      element("span", "soft", `${formatError(error)} · ${share} · `),
      element("code", "", ...frameLabel({ name, place: places[index] })),
      ...fullName(name, functions[index] || name));
  }

  /**
   * The zoomed frame and its nearest callers span the width. Frames under a pixel are left out.
   * @param {number} width
   */
  layOut(width) {
    const path = [this.zoomed];
    while (path[0] !== 0 && path.length < MOST_ROWS / 2) path.unshift(this.tree.parent(path[0]));
    const boxes = path.map((node, depth) => ({ node, depth, x: 0, wide: width }));
    const scale = width / this.tree.bytes[this.zoomed];
    for (let i = path.length - 1; i < boxes.length && boxes[i].depth + 1 < MOST_ROWS; i++) {
      let x = boxes[i].x;
      for (const node of this.tree.children(boxes[i].node)) {
        const wide = this.tree.bytes[node] * scale;
        if (wide < 1) break;
        boxes.push({ node, depth: boxes[i].depth + 1, x, wide });
        x += wide;
      }
    }
    return boxes;
  }

  /**
   * The background and text colours of a frame.
   * @param {number} node
   * @param {(name: string) => string} theme
   */
  colours(node, theme) {
    const index = this.tree.nameIndex(node), name = this.tree.name(node);
    if (this.wanted) {
      return this.wanted[index] ? [theme("accent"), theme("card")] : [theme("line"), theme("soft")];
    }
    if (this.growing.has(this.tree.source.functions[index] || name)) {
      return [theme("growing"), theme("card")];
    }
    let hash = 0;
    for (let i = 0; i < name.length; i++) hash = (hash * 31 + name.charCodeAt(i)) % 9973;
    const tone = `${theme("flame-saturation")}, ${theme("flame-lightness")}`;
    return [`hsl(${170 + hash % 90}, ${tone})`, theme("text")];
  }

  draw() {
    const width = this.canvas.clientWidth, ratio = window.devicePixelRatio;
    this.boxes = this.layOut(width);
    const height = (this.boxes[this.boxes.length - 1].depth + 1) * ROW_HEIGHT;
    this.canvas.width = width * ratio;
    this.canvas.height = height * ratio;
    this.canvas.style.height = `${height}px`;
    this.pen.scale(ratio, ratio);
    this.pen.font = "12px ui-monospace, SFMono-Regular, Menlo, Consolas, monospace";
    this.paint();
  }

  paint() {
    const { pen } = this;
    pen.save();
    pen.resetTransform();
    pen.clearRect(0, 0, this.canvas.width, this.canvas.height);
    pen.restore();
    const letter = pen.measureText("m").width, style = getComputedStyle(this.canvas);
    /** @type {Record<string, string>} */
    const known = {};
    const theme = (/** @type {string} */ name) =>
      known[name] || (known[name] = style.getPropertyValue(`--${name}`));

    for (const { node, depth, x, wide } of this.boxes) {
      const [fill, ink] = this.colours(node, theme), y = depth * ROW_HEIGHT;
      const name = this.tree.name(node), room = Math.floor((wide - 10) / letter);
      pen.globalAlpha = node < this.zoomed ? 0.5 : 1;
      pen.fillStyle = fill;
      pen.fillRect(x, y, wide > 3 ? wide - 1 : wide, ROW_HEIGHT - 1);
      pen.fillStyle = ink;
      if (room >= 3) {
        pen.fillText(shortName(name, room), x + 5, y + 15);
      }
      if (node === this.selected && node !== this.zoomed) {
        pen.strokeStyle = theme("text");
        pen.lineWidth = 2;
        pen.strokeRect(x + 1, y + 1, wide - 3, ROW_HEIGHT - 3);
      }
    }
    byId("reset").hidden = this.zoomed === 0;
    this.describe(this.selected);
  }
}
