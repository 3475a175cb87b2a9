// Live memory by call path, with the outermost call on top.
import { button, drawing, el, fill, onKeys, readout, section } from "./dom.js";
import { countText, shareText, sizeText } from "./format.js";
/** @import { Flame, Report } from "./data.d.ts" */

const LEVEL = 22; // pixels
const LETTER = 6.7;

/** @param {Flame} node */
function flameName(node) {
  return node.place ? `${node.name} (${node.place})` : node.name;
}

/**
 * @param {D3} svg
 * @param {D3} node
 * @param {number} left
 * @param {number} width
 */
function drawFrame(svg, node, left, width) {
  const g = svg.append("g").attr("class", node.data.users ? "frame users" : "frame")
    .attr("transform", `translate(${left + 1},${node.depth * LEVEL + 1})`).datum(node);
  g.append("rect").attr("width", Math.max(width - 1, 0.5)).attr("height", LEVEL - 1);
  const room = Math.floor((width - 8) / LETTER);
  const name = flameName(node.data);
  const text = `${name}  ${sizeText(node.data.bytes)}`;
  if (room >= 4) {
    g.append("text").attr("x", 4).attr("y", 15)
      .text(
        text.length <= room ? text : name.length <= room ? name : `${name.slice(0, room - 1)}…`,
      );
  }
  return g;
}

/**
 * @param {Report} report
 * @param {Flame} flame
 */
export function flameSection(report, flame) {
  const root = d3.hierarchy(flame).each((/** @type {D3} */ node) => node.value = node.data.bytes);
  d3.partition()(root);
  const details = readout();
  let opened = root;
  let selected = root;

  const figure = drawing(`Flame graph of ${report.pool}`, (svg, width) => {
    const x = d3.scaleLinear().domain([opened.x0, opened.x1]).range([0, width - 1]).clamp(true);
    const shown = root.descendants().filter((/** @type {D3} */ it) => x(it.x1) - x(it.x0) >= 1);
    svg.attr("height", (d3.max(shown, (/** @type {D3} */ it) => it.depth) + 1) * LEVEL + 2);
    for (const node of shown) {
      drawFrame(svg, node, x(node.x0), x(node.x1) - x(node.x0))
        .on("click", () => open(node)).on("pointerenter", () => select(node));
    }
    select(selected);
  });

  /** @param {D3} node */
  function select(node) {
    selected = node ?? selected;
    const { bytes, count } = selected.data;
    figure.svg.selectAll(".frame").classed("chosen", (/** @type {D3} */ it) => it === selected);
    fill(
      details,
      el("strong", `${sizeText(bytes)} (${shareText(bytes, flame.bytes)})`),
      ` in ${countText(count, "chunk")}: `,
      el("span.code", flameName(selected.data)),
    );
  }
  /** @param {D3} node */
  function open(node) {
    opened = selected = node;
    figure.redraw();
  }
  /** @param {number} offset */
  function sibling(offset) {
    const all = selected.parent?.children ?? [];
    const next = all[all.indexOf(selected) + offset];
    if (next && selected.depth <= opened.depth) open(next);
    else select(next);
  }
  onKeys(figure.svg, {
    ArrowUp: () => select(selected.parent),
    ArrowDown: () => select(selected.children?.[0]),
    ArrowLeft: () => sibling(-1),
    ArrowRight: () => sibling(1),
    Enter: () => open(selected),
    Escape: () => open(root),
  });
  return section(
    "flame",
    "Where they were allocated",
    "Callers are above what they call, and width is bytes. The job's own code is in bold.",
    el(
      "div.controls",
      button("Show all", () => open(root)),
      el("span.hint", "Click to zoom. Keys: ← → ↑ ↓ Enter Esc"),
    ),
    figure.element,
    details,
  );
}
