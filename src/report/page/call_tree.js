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
    this.hashes = new Uint32Array(0);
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
   * The children that hold any bytes, the largest first.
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
   * The outermost frames with these names that hold anything. This runs for each key typed into
   * the search, so it visits nothing below a match.
   * @param {boolean[]} wanted
   */
  outermost(wanted) {
    const found = [], pending = wanted.includes(true) ? [0] : [];
    for (let node = pending.pop(); node !== undefined; node = pending.pop()) {
      for (let child = this.firstChild[node]; child !== 0; child = this.nextSibling[child]) {
        if (!wanted[this.nameIndex(child)]) pending.push(child);
        else if (this.bytes[child] > 0) found.push(child);
      }
    }
    return found;
  }

  /**
   * For each measure, whether frames with these names hold anything in it.
   * @param {boolean[]} wanted
   */
  measuresWith(wanted) {
    if (!wanted.includes(true)) return this.source.own.map(() => false);
    const inside = new Uint8Array(this.count);
    for (let node = 1; node < this.count; node++) {
      inside[node] = inside[this.parent(node)] || Number(wanted[this.nameIndex(node)]);
    }
    return this.source.own.map((own) => own.some((node, i) => i % 3 === 0 && inside[node]));
  }

  /** For each node, a hash of the names on its path. */
  pathHashes() {
    if (this.hashes.length === 0) {
      const ofName = this.source.names.map((name, i) => hashText(this.source.functions[i] || name));
      this.hashes = new Uint32Array(this.count);
      for (let node = 1; node < this.count; node++) {
        const mixed = Math.imul(this.hashes[this.parent(node)] + 1, 0x9e3779b1);
        this.hashes[node] = mixed ^ mixed >>> 15 ^ ofName[this.nameIndex(node)];
      }
    }
    return this.hashes;
  }

  /**
   * The frame called names[0] that has most of the other names among its callers, or 0.
   * @param {string[]} names
   */
  closestTo(names) {
    let best = 0, bestScore = -1;
    for (let node = 1; node < this.count; node++) {
      if (this.name(node) !== names[0]) continue;
      let score = this.bytes[node] / (this.bytes[0] + 1), next = 1;
      for (let up = this.parent(node); up !== 0; up = this.parent(up)) {
        const at = names.indexOf(this.name(up), next);
        if (at > 0) [score, next] = [score + 1, at + 1];
      }
      if (score > bestScore) [best, bestScore] = [node, score];
    }
    return best;
  }
}
