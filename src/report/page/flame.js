/** @typedef {{node: number, depth: number, x: number, wide: number}} Box */

const ROW_HEIGHT = 22;
// A canvas cannot be much taller; zooming reaches the rows below.
const MOST_ROWS = 300;

// The call tree in flat arrays, which stay quick with a million nodes. A parent precedes its
// children, and node 0 is the root.
class CallTree {
  /** @param {Tree} tree */
  constructor(tree) {
    this.source = tree;
    this.count = tree.nodes.length / 2;
    this.firstChild = new Int32Array(this.count);
    this.nextSibling = new Int32Array(this.count);
    this.bytes = new Float64Array(this.count);
    this.variance = new Float64Array(this.count);
    for (let node = this.count - 1; node > 0; node--) {
      this.nextSibling[node] = this.firstChild[this.parent(node)];
      this.firstChild[this.parent(node)] = node;
    }
  }

  /** @param {number} node */
  parent(node) {
    return node - this.source.nodes[2 * node];
  }

  /** @param {number} node */
  nameIndex(node) {
    return this.source.nodes[2 * node + 1];
  }

  /** @param {number} node */
  name(node) {
    return this.source.names[this.nameIndex(node)];
  }

  /**
   * Those that hold anything, the largest first.
   * @param {number} node
   */
  children(node) {
    const found = [];
    for (let child = this.firstChild[node]; child !== 0; child = this.nextSibling[child]) {
      if (this.bytes[child] > 0) found.push(child);
    }
    return found.sort((a, b) => this.bytes[b] - this.bytes[a]);
  }

  /** @param {number} measure */
  weigh(measure) {
    const own = this.source.own[measure];
    this.bytes.fill(0);
    this.variance.fill(0);
    for (let i = 0; i < own.length; i += 3) {
      this.bytes[own[i]] = own[i + 1];
      this.variance[own[i]] = own[i + 2] ** 2;
    }
    for (let node = this.count - 1; node > 0; node--) {
      this.bytes[this.parent(node)] += this.bytes[node];
      this.variance[this.parent(node)] += this.variance[node];
    }
  }

  /**
   * The bytes under frames with these names, each counted once.
   * @param {boolean[]} wanted
   */
  bytesUnder(wanted) {
    const inside = new Uint8Array(this.count);
    let bytes = 0;
    for (let node = 1; node < this.count; node++) {
      const counted = inside[this.parent(node)];
      inside[node] = counted || Number(wanted[this.nameIndex(node)]);
      if (inside[node] && !counted) bytes += this.bytes[node];
    }
    return bytes;
  }
}

class FlameGraph {
  /** @param {PageData} data */
  constructor({ tree, report }) {
    this.tree = new CallTree(tree);
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("flame"));
    this.search = /** @type {HTMLInputElement} */ (byId("search"));
    this.buttons = [...byId("measures").querySelectorAll("button")];
    this.growing = new Set(report.sites.filter((site) => site.verdict === "growing")
      .map((site) => site.function));
    this.zoomed = 0;
    this.selected = 0;
    /** @type {boolean[]|null} */
    this.wanted = null;
    /** @type {Box[]} */
    this.boxes = [];

    this.buttons.forEach((button, i) => button.addEventListener("click", () => this.show(i)));
    this.buttons[1].hidden = report.peak_bytes === null;
    this.search.addEventListener("input", () => this.find());
    byId("reset").addEventListener("click", () => this.zoom(0));
    this.canvas.addEventListener("click", (event) => this.zoom(this.nodeAt(event)));
    this.canvas.addEventListener("pointermove", (event) => this.describe(this.nodeAt(event)));
    this.canvas.addEventListener("pointerleave", () => this.describe(this.selected));
    this.canvas.addEventListener("keydown", (event) => this.press(event));
    const empty = report.live_bytes === 0 && report.peak_bytes !== null;
    this.show(report.moment === "peak" || empty ? 1 : 0);
  }

  /** @param {number} measure */
  show(measure) {
    this.buttons.forEach((button, i) => button.setAttribute("aria-pressed", `${i === measure}`));
    this.tree.weigh(measure);
    while (this.zoomed !== 0 && this.tree.bytes[this.zoomed] === 0) {
      this.zoomed = this.tree.parent(this.zoomed);
    }
    this.selected = this.zoomed;
    this.find();
  }

  find() {
    const query = this.search.value.trim().toLowerCase();
    const { names, functions } = this.tree.source;
    this.wanted = query === "" ? null
      : names.map((name, i) => (functions[i] || name).toLowerCase().includes(query));
    const bytes = this.wanted ? this.tree.bytesUnder(this.wanted) : 0;
    byId("matches").textContent = !this.wanted ? ""
      : `${formatSize(bytes)} matched (${formatShare(bytes, this.tree.bytes[0])})`;
    this.draw();
  }

  /** @param {number} node */
  zoom(node) {
    this.zoomed = this.selected = node;
    this.draw();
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
    this.selected = next;
    if (!event.key.startsWith("Arrow") || next < this.zoomed) this.zoomed = next;
    this.draw();
    const box = this.boxes.find((each) => each.node === next), view = byId("flame-scroll");
    if (box) view.scrollTop = box.depth * ROW_HEIGHT - view.clientHeight / 2;
  }

  /** @param {number} node */
  describe(node) {
    const bytes = this.tree.bytes[node], variance = this.tree.variance[node];
    const error = bytes > 0 ? 1.96 * Math.sqrt(variance + (variance / bytes) ** 2) : 0;
    const whole = this.tree.source.functions[this.tree.nameIndex(node)] || this.tree.name(node);
    const share = formatShare(bytes, this.tree.bytes[0]);
    byId("flame-detail").replaceChildren(element("b", "", formatSize(bytes)), " ",
      element("span", "soft", `${formatError(error)} · ${share} · `), element("code", "", whole));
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
   * The fill and the ink of a frame.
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
    const pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    pen.scale(ratio, ratio);
    pen.font = "12px ui-monospace, SFMono-Regular, Menlo, Consolas, monospace";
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
        pen.fillText(name.length > room ? `${name.slice(0, room - 1)}…` : name, x + 5, y + 15);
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
