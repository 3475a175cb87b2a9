// Sizes over time or steps: panels over one axis that zooms, and the pieces to draw in them.
import { button, drawing, el, onKeys } from "./dom.js";
import { sizeText, sizeTicks } from "./format.js";
/** @import { Limit } from "./data.d.ts" */

const COLUMN = 2; // pixels, so that a peak of one event can be seen
const MARGIN = { left: 64, right: 8, bottom: 24, between: 40 };

/** @typedef {{ from: number, to: number, row: number[] }} Column in pixels */
/** @typedef {{ g: D3, x: D3, y: D3, width: number, height: number, top: number }} Canvas */
/** @typedef {{ name?: string, height: number, top: number, draw: (canvas: Canvas) => void }} Panel */

/**
 * Each column shows the highest of the rows that hold at any time within it.
 * @param {number[][]} rows each a position and a size, holding until the next or `end`
 * @param {D3} x
 * @param {number} end
 * @returns {Column[]}
 */
export function columnsOf(rows, x, end, size = 1) {
  const count = Math.ceil(x.range()[1] / COLUMN);
  const [left, right] = x.domain();
  /** @type {number[][]} */
  const highest = [];
  rows.forEach((row, i) => {
    const until = rows[i + 1]?.[0] ?? end;
    if (until < left || row[0] > right) return;
    const first = Math.min(Math.max(Math.floor(x(row[0]) / COLUMN), 0), count - 1);
    const last = Math.min(Math.max(Math.ceil(x(until) / COLUMN) - 1, first), count - 1);
    for (let column = first; column <= last; column++) {
      if (!highest[column] || row[size] > highest[column][size]) highest[column] = row;
    }
  });
  /** @type {Column[]} */
  const columns = [];
  highest.forEach((row, i) => {
    const previous = columns.at(-1);
    if (previous?.row === row) previous.to += COLUMN;
    else columns.push({ from: i * COLUMN, to: (i + 1) * COLUMN, row });
  });
  return columns;
}

/** @param {Column[]} columns */
function cornersOf(columns) {
  return columns.flatMap(({ from, to, row }) => [{ x: from, row }, { x: to, row }]);
}

/** @typedef {(row: number[]) => number} Height */
/** @typedef {{ x: number, row: number[] }} Corner */

/**
 * @param {Canvas} canvas
 * @param {Column[]} columns
 * @param {Height} low
 * @param {Height} high
 */
export function drawArea({ g, y }, columns, low, high) {
  const area = d3.area().x((/** @type {Corner} */ it) => it.x)
    .y0((/** @type {Corner} */ it) => y(low(it.row)))
    .y1((/** @type {Corner} */ it) => y(high(it.row)));
  return g.append("path").attr("d", area(cornersOf(columns)));
}

/**
 * @param {Canvas} canvas
 * @param {Column[]} columns
 */
export function drawLine({ g, y }, columns, size = 1) {
  const points = cornersOf(columns).map((it) => [it.x, y(it.row[size])]);
  return g.append("path").attr("d", d3.line()(points));
}

/**
 * One that lies above the panel is only named.
 * @param {Canvas} canvas
 * @param {Limit} limit
 */
export function drawLimit({ g, y, width, top }, limit, indent = 0) {
  const text = `${limit.name} ${sizeText(limit.bytes)}`;
  const label = g.append("text").attr("class", "label");
  if (limit.bytes > top) return label.attr("x", 70 + indent).attr("y", -8).text(`↑ ${text}`);
  g.append("path").attr("class", "limit").attr("d", `M0,${y(limit.bytes)}h${width}`);
  return label.attr("x", 4 + indent).attr("y", y(limit.bytes) - 4).text(text);
}

/**
 * A panel's top. It takes in each of `wanted` that would not squash the rest.
 * @param {number} highest
 * @param {(number | null | undefined)[]} wanted
 */
export function topFor(highest, wanted) {
  const near = wanted.filter((bytes) => bytes && bytes <= 5 * highest);
  return 1.1 * d3.max([highest, 1, ...near]);
}

/**
 * @typedef {object} PlotOptions
 * @property {string} label
 * @property {number} end
 * @property {number} finest the least that the view may span
 * @property {number} centre where zooming leads until the user points elsewhere
 * @property {Panel[]} panels
 * @property {(x: D3, count: number) => [number, string][]} ticks
 * @property {(position: number, x: D3) => void} point
 * @property {Record<string, [number, number]>} [views] buttons for stretches of interest
 */

/** @param {PlotOptions} options */
export function plot({ label, end, finest, centre, panels, ticks, point, views = {} }) {
  const x = d3.scaleLinear().domain([0, end]);
  let cursor = centre;
  const height = d3.sum(panels, (/** @type {Panel} */ it) => it.height + MARGIN.between);
  const figure = drawing(label, (svg, outerWidth) => {
    const width = outerWidth - MARGIN.left - MARGIN.right;
    x.range([0, width]);
    svg.attr("height", height + MARGIN.bottom).attr("data-view", x.domain().join(" "));
    const inner = svg.append("g").attr("transform", `translate(${MARGIN.left},0)`);
    let offset = 0;
    for (const panel of panels) {
      const g = inner.append("g").attr("transform", `translate(0,${offset += MARGIN.between})`);
      const y = d3.scaleLinear().domain([0, panel.top]).range([panel.height, 0]).clamp(true);
      const values = sizeTicks(panel.top, Math.max(panel.height / 55, 2));
      g.append("g").attr("class", "axis grid")
        .call(
          d3.axisLeft(y).tickValues(values).tickFormat(sizeText).tickSize(-width).tickPadding(8),
        );
      g.append("text").attr("class", "panel").attr("y", -8).text(panel.name ?? "");
      panel.draw({ g, x, y, width, height: panel.height, top: panel.top });
      offset += panel.height;
    }
    const labels = new Map(ticks(x, width / 110));
    inner.append("g").attr("class", "axis").attr("transform", `translate(0,${height})`).call(
      d3.axisBottom(x).tickValues([...labels.keys()]).tickSizeOuter(0)
        .tickFormat((/** @type {number} */ tick) => labels.get(tick)),
    );
    inner.append("path").attr("class", "cursor").attr("d", `M0,${MARGIN.between}V${height}`);
    const brush = inner.append("g");
    brush.call(
      d3.brushX().extent([[0, MARGIN.between], [width, height]]).on("end", () => {
        const selection = d3.brushSelection(brush.node());
        if (selection?.[1] - selection?.[0] > 4) {
          show(x.invert(selection[0]), x.invert(selection[1]));
        }
      }),
    );
    pointAt(cursor);
  });

  /** @param {number} position */
  function pointAt(position) {
    const [left, right] = x.domain();
    cursor = Math.min(Math.max(position, left), right);
    figure.svg.select(".cursor").attr("transform", `translate(${x(cursor)},0)`);
    point(cursor, x);
  }
  /**
   * @param {number} from
   * @param {number} to
   */
  function show(from, to) {
    const span = Math.min(Math.max(to - from, finest), end);
    const left = Math.min(Math.max((from + to - span) / 2, 0), end - span);
    x.domain([left, left + span]);
    figure.redraw();
  }
  /** @param {number} factor */
  function zoom(factor) {
    const half = (x.domain()[1] - x.domain()[0]) / factor / 2;
    show(cursor - half, cursor + half);
  }
  /** @param {number} share of the view; it follows a cursor that leaves it */
  function move(share) {
    const [left, right] = x.domain();
    const next = cursor + share * (right - left);
    if (next < left || next > right) show(next - (right - left) / 2, next + (right - left) / 2);
    pointAt(next);
  }
  const reset = () => {
    cursor = centre;
    show(0, end);
  };
  const node = figure.svg.node();
  node.addEventListener("pointermove", (/** @type {PointerEvent} */ event) => {
    pointAt(x.invert(event.clientX - node.getBoundingClientRect().left - MARGIN.left));
  });
  node.addEventListener("pointerleave", () => {
    const [left, right] = x.domain();
    pointAt(left <= centre && centre <= right ? centre : (left + right) / 2);
  });
  node.addEventListener("dblclick", reset);
  onKeys(figure.svg, {
    "+": () => zoom(2),
    "=": () => zoom(2),
    "-": () => zoom(1 / 2),
    "0": reset,
    ArrowLeft: () => move(-1 / 40),
    ArrowRight: () => move(1 / 40),
  });
  const controls = el(
    "div.controls",
    button("Zoom in", () => zoom(2)),
    button("Zoom out", () => zoom(1 / 2)),
    ...Object.entries(views).map(([name, view]) => button(name, () => show(...view))),
    button("Whole run", reset),
    el("span.hint", "Drag to zoom. Keys: + − 0 ← →"),
  );
  return el("div", controls, figure.element);
}

/**
 * The row that a plot shows at `position`.
 * @param {number[][]} rows
 * @param {D3} x
 * @param {number} end
 * @param {number} position
 */
export function rowAt(rows, x, end, position) {
  const pixel = Math.min(x(position), x.range()[1] - 1);
  return columnsOf(rows, x, end).find((it) => it.from <= pixel && pixel < it.to)?.row;
}
