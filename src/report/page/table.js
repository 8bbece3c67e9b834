/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => (Node|string)[]} cell
 * @property {(row: Row) => number|string} [key] numbers sort downwards at first, text upwards
 * @property {boolean} [timed] whether it needs a timeline
 * @property {string} [style] "name" takes the spare width; "minor" is hidden on a narrow screen
 */

const ROWS_AT_A_TIME = 25;

/** @type {Record<string, {title: string, rising: boolean, shown: number}>} */
const tableViews = {};

/**
 * Makes `node` respond to a click or Enter. Unlike a button's, its text can be selected.
 * @param {HTMLElement} node
 * @param {() => void} act
 */
function onActivate(node, act) {
  node.tabIndex = 0;
  node.onclick = () => isSelecting() || act();
  node.onkeydown = (event) => event.key === "Enter" && act() || true;
}

/**
 * A sortable table, which keeps its order and length from one call to the next.
 * @template Row
 * @param {string} id
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {(row: Row, node: HTMLElement) => HTMLElement[]} finish
 */
function showTable(id, columns, rows, finish) {
  const table = /** @type {HTMLTableElement} */ (byId(id));
  const view =
    tableViews[id] = tableViews[id] || { title: "", rising: false, shown: ROWS_AT_A_TIME };
  const again = () => showTable(id, columns, rows, finish);
  const heads = columns.map(({ key, title, style }, i) => {
    const head = element("th", style || "", key ? element("button", "", title) : title);
    if (view.title === title)
      head.setAttribute("aria-sort", view.rising ? "ascending" : "descending");
    head.onclick = () => {
      if (!key || rows.length === 0) return;
      view.rising = view.title === title ? !view.rising : typeof key(rows[0]) === "string";
      view.title = title;
      again();
      /** @type {HTMLElement} */ (table.rows[0].cells[i].firstChild).focus();
    };
    return head;
  });
  const sorted = [...rows], by = columns.find((column) => column.title === view.title);
  const key = by && by.key, sign = view.rising ? 1 : -1;
  if (key) sorted.sort((a, b) => sign * (Number(key(a) > key(b)) - Number(key(a) < key(b))));
  table.createTHead().replaceChildren(element("tr", "", ...heads));
  table.tBodies[0].replaceChildren(...sorted.slice(0, view.shown).flatMap((row) => finish(row,
    element("tr", "row", ...columns.map((each) =>
      element("td", each.style || "", ...each.cell(row)))))));
  byId(`${id}-more`).hidden = view.shown >= rows.length;
  byId(`${id}-more`).onclick = () => {
    view.shown += 4 * ROWS_AT_A_TIME;
    again();
  };
}
