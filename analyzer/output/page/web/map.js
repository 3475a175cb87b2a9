// The pool's regions and chunks, laid out by address like lines of text.
import { bars } from "./bars.js";
import { button, drawing, el, fill, onKeys, readout, section } from "./dom.js";
import { fillOf, holderFill, swatch } from "./fills.js";
import { countText, numberText, sizeText } from "./format.js";
import { stackView } from "./verdict.js";
/** @import { AddressMap, Cell, Report } from "./data.d.ts" */

const ROW = { height: 20, pitch: 26, fewest: 10, most: 1280 };

/**
 * @param {AddressMap} map
 * @param {Cell} cell
 * @param {string[]} series
 */
function paintOf(map, cell, series) {
  if (cell.holder !== undefined) return holderFill(series, map.holders[cell.holder]);
  return cell.kind === "unlisted" ? fillOf("unknown") : "var(--free)";
}

/**
 * @param {AddressMap} map
 * @param {Cell} cell
 * @param {string[]} series
 */
function cellDetails(map, cell, series) {
  const site = cell.site === undefined ? undefined : map.sites[cell.site];
  const title = {
    live: map.holders[cell.holder ?? 0],
    free: "Free",
    crumbs: `${countText(cell.chunks ?? 0, "small chunk")} and the holes between them`,
    unlisted: "Not listed in the log",
  }[cell.kind];
  const facts = {
    Size: `${sizeText(cell.size)} (${numberText(cell.size)} bytes)`,
    "In use": cell.in_use !== undefined && sizeText(cell.in_use),
    "Largest is": cell.kind === "crumbs" && cell.holder !== undefined && map.holders[cell.holder],
    Requested: cell.requested && cell.requested !== cell.size &&
      `${numberText(cell.requested)} bytes`,
    Op: site?.op,
    Shape: site?.tensor,
    Age: cell.age,
    Address: cell.address,
  };
  const rows = Object.entries(facts).flatMap(([name, text]) =>
    text ? [el("dt", name), el("dd", text)] : []
  );
  return [
    el("h3", swatch(paintOf(map, cell, series)), title),
    el("dl", ...rows),
    site && stackView(site.stack.map((frame) => map.frames[frame])),
  ];
}

/**
 * The outline of what lies from `from` to `to`, in pixels along all the rows.
 * @param {number} from
 * @param {number} to
 * @param {number} width
 */
function outline(from, to, width) {
  let path = "";
  for (let row = Math.floor(from / width); row * width < to - 1e-6 || !path; row++) {
    const left = Math.max(from - row * width, 0);
    const length = Math.max(Math.min(to - row * width, width) - left, 0.5);
    path += `M${left.toFixed(1)},${row * ROW.pitch + 3}h${length.toFixed(1)}v${ROW.height}h${
      (-length).toFixed(1)
    }z`;
  }
  return path;
}

/**
 * @param {Cell[]} cells
 * @param {Cell["kind"]} kind
 */
function largestOf(cells, kind) {
  const theirs = cells.filter((cell) => cell.kind === kind);
  const size = d3.max(theirs, (/** @type {Cell} */ cell) => cell.size);
  return cells.findIndex((cell) => cell.kind === kind && cell.size === size);
}

/**
 * @param {Report} report
 * @param {AddressMap} map
 * @param {string[]} series
 */
export function mapSection(report, map, series) {
  const { cells } = map;
  const starts = [0];
  for (const cell of cells) starts.push(starts[starts.length - 1] + cell.size);
  const total = starts[cells.length];
  const hole = largestOf(cells, "free");
  const details = readout();
  let selected = Math.max(largestOf(cells, "live"), 0);
  let rows = ROW.fewest;
  let pathOf = (/** @type {number} */ _index) => "";

  const figure = drawing(`The chunks of ${report.pool} by address`, (svg, outerWidth) => {
    const width = outerWidth - 4;
    const scale = rows * width / total;
    pathOf = (index) => outline(starts[index] * scale, starts[index + 1] * scale, width);
    const g = svg.attr("height", rows * ROW.pitch).append("g").attr("transform", "translate(2,0)");
    // One path for all the cells that look alike, as there are thousands.
    /** @type {Map<string, D3>} */
    const looks = new Map();
    cells.forEach((cell, i) => {
      const sparse = cell.kind === "crumbs" && (cell.in_use ?? 0) < 0.9 * cell.size;
      const style = `cell ${cell.kind} ${cell.size * scale < 4 ? "thin" : ""} ${
        sparse ? "sparse" : ""
      }`;
      const paint = paintOf(map, cell, series);
      const look = looks.get(style + paint) ?? { style, paint, path: "" };
      look.path += pathOf(i);
      looks.set(style + paint, look);
    });
    for (const { style, paint, path } of looks.values()) {
      g.append("path").attr("class", style).style("fill", paint).attr("d", path);
    }
    const edges = starts.filter((_, i) => cells[i]?.region).map((start) => {
      const row = Math.floor(start * scale / width + 1e-9);
      return `M${start * scale - row * width},${row * ROW.pitch}v${ROW.pitch}`;
    });
    g.append("path").attr("class", "region").attr("d", edges.join(""));
    if (hole >= 0) g.append("path").attr("class", "hole").attr("d", pathOf(hole));
    g.append("path").attr("class", "selected");
    select(selected);
  });
  figure.element.classList.add("scrolls");
  figure.svg.node().addEventListener("click", (/** @type {MouseEvent} */ event) => {
    const box = figure.svg.node().getBoundingClientRect();
    const row = Math.floor((event.clientY - box.top) / ROW.pitch);
    const along = Math.min(Math.max((event.clientX - box.left - 2) / (box.width - 4), 0), 0.9999);
    select(d3.bisectRight(starts, (row + along) * total / rows) - 1);
  });

  /** @param {number} index */
  function select(index) {
    selected = Math.min(Math.max(index, 0), cells.length - 1);
    figure.svg.select(".selected").attr("d", pathOf(selected));
    fill(details, ...cellDetails(map, cells[selected], series));
    const { element } = figure;
    const top = Math.floor(starts[selected] / total * rows) * ROW.pitch;
    const bottom = Math.ceil(starts[selected + 1] / total * rows) * ROW.pitch;
    if (bottom <= element.scrollTop || top >= element.scrollTop + element.clientHeight) {
      element.scrollTop = top - element.clientHeight / 2;
    }
  }
  /** @param {number} factor */
  function zoom(factor) {
    rows = Math.min(Math.max(rows * factor, ROW.fewest), ROW.most);
    figure.redraw();
  }
  /** @param {number} count */
  function jump(count) {
    const next = d3.bisectRight(starts, starts[selected] + count * total / rows) - 1;
    select(next === selected ? selected + count : next);
  }
  onKeys(figure.svg, {
    ArrowLeft: () => select(selected - 1),
    ArrowRight: () => select(selected + 1),
    ArrowUp: () => jump(-1),
    ArrowDown: () => jump(1),
    "+": () => zoom(2),
    "=": () => zoom(2),
    "-": () => zoom(1 / 2),
  });

  const { request } = report;
  const layout = map.regions > 0
    ? `${sizeText(total)} in ${countText(map.regions, "region")}${
      map.regions > 1 ? ", each starting at a tall bar" : ""
    }.`
    : `${sizeText(total)}, with the chunks put end to end.`;
  return section(
    "map",
    `Its chunks ${report.when}`,
    `${layout}${hole >= 0 ? " Blank is free, and the largest hole has a dashed outline." : ""}`,
    request && bars([
      ["Request", [request.bytes, fillOf("refused")]],
      [
        cells[hole]?.size > (request.largest_free ?? 0) ? "Largest it may use" : "Largest hole",
        [request.largest_free, "var(--free)"],
      ],
      [request.free_name, [request.free, "var(--free)"]],
    ]),
    el(
      "div.beside",
      el(
        "div",
        el(
          "div.controls",
          button("Zoom in", () => zoom(2)),
          button("Zoom out", () => zoom(1 / 2)),
          hole >= 0 && button("Largest hole", () => select(hole)),
          el("span.hint", "Click a chunk. Keys: + − ← → ↑ ↓"),
        ),
        figure.element,
      ),
      details,
    ),
  );
}
