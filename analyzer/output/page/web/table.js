// Tables that sort, and if they are long, search.
import { button, el, fill } from "./dom.js";
import { numberText } from "./format.js";
/** @import { Child } from "./dom.js" */

const ROWS_AT_FIRST = 15;

/**
 * @template Row
 * @typedef {object} TableColumn
 * @property {string} name
 * @property {(row: Row) => string | number | null} value by which it sorts, and is searched if text
 * @property {(row: Row) => Child | Child[]} [show]
 * @property {boolean} [numeric]
 */

/**
 * Columns that have no value in any row are left out.
 * @template Row
 * @param {Row[]} rows
 * @param {TableColumn<Row>[]} all
 * @param {string} [searchLabel] without it, there is no search and all rows are shown
 */
export function table(rows, all, searchLabel) {
  const columns = all.filter((column) => rows.some((row) => column.value(row) !== null));
  const search = document.createElement("input");
  Object.assign(search, { type: "search", placeholder: searchLabel, ariaLabel: searchLabel });
  const [body, count] = [el("tbody"), el("span.hint")];
  let most = searchLabel ? ROWS_AT_FIRST : Infinity;
  let sorted = rows;
  const more = button("Show more", () => {
    most *= 10;
    update();
  });

  /** @param {Row} row */
  function tableRow(row) {
    const cells = columns.map(({ value, show, numeric }) => {
      const content = value(row) === null ? "" : show ? show(row) : String(value(row));
      return el(numeric ? "td.value" : "td", ...[content].flat());
    });
    return el("tr", ...cells);
  }
  function update() {
    const words = search.value.toLowerCase().split(" ");
    const found = sorted.filter((row) => {
      const text = columns.filter((it) => !it.numeric).map((it) => it.value(row)).join(" ");
      return words.every((word) => text.toLowerCase().includes(word));
    });
    fill(body, ...found.slice(0, most).map(tableRow));
    fill(count, `${numberText(Math.min(found.length, most))} of ${numberText(rows.length)}`);
    more.hidden = found.length <= most;
  }
  const heads = columns.map(({ name, value, numeric }) => {
    const head = el(numeric ? "th.value" : "th");
    head.append(button(name, () => {
      const descending = head.ariaSort ? head.ariaSort === "ascending" : numeric;
      const order = descending ? d3.descending : d3.ascending;
      const blank = numeric ? -Infinity : "";
      sorted = rows.toSorted((a, b) => order(value(a) ?? blank, value(b) ?? blank));
      for (const other of heads) other.ariaSort = null;
      head.ariaSort = descending ? "descending" : "ascending";
      update();
    }));
    return head;
  });
  search.addEventListener("input", update);
  update();
  return el(
    "div",
    searchLabel && el("div.controls", search, count),
    el("div.wide", el("table", el("thead", el("tr", ...heads)), body)),
    more,
  );
}

/**
 * @template Row
 * @param {string} name
 * @param {(row: Row) => number | null} value
 * @param {(value: number) => string} format
 * @returns {TableColumn<Row>}
 */
export function numberColumn(name, value, format) {
  return { name, value, numeric: true, show: (row) => format(value(row) ?? 0) };
}

/** @param {number} share of the column's width, as a bar */
export function meter(share) {
  const bar = el("span");
  bar.style.width = `${100 * share}%`;
  return el("span.meter", bar);
}
