// Two runs: overlaid step by step, and holder by holder.
import { bars } from "./bars.js";
import { el, fill, section } from "./dom.js";
import { fillOf, lineSwatch, swatch } from "./fills.js";
import { numberText, sizeText } from "./format.js";
import { columnsOf, drawArea, drawLimit, drawLine, plot, rowAt, topFor } from "./plot.js";
import { meter, numberColumn, table } from "./table.js";
import { noteList } from "./verdict.js";
/** @import { Comparison, Difference, Side } from "./data.d.ts" */
/** @import { Canvas } from "./plot.js" */

/**
 * A run's peaks as rows. What followed its last step stands at `after`, for both runs alike.
 * @param {Side} side
 * @param {number} after
 * @param {number} end
 */
function curveOf(side, after, end) {
  const stretches = side.stretches ?? [];
  const rows = stretches.map(([from, , peak]) => [from, peak]);
  const last = (stretches.at(-1)?.[1] ?? -1) + 1;
  return [{ rows, end: last }, { rows: side.after === null ? [] : [[after, side.after]], end }];
}

/** @param {Comparison} comparison */
function overlaySection({ a, b, parting, parting_text, requests_per_position }) {
  const steps = Math.max(...[a, b].map((side) => side.stretches?.at(-1)?.[1] ?? 0)) + 1;
  const has_after = a.after !== null || b.after !== null;
  const after = steps * 1.02;
  const end = has_after ? steps * 1.12 : steps;
  const curves = [a, b].map((side) => curveOf(side, after, end));
  const highest = d3.max(curves.flat().flatMap((piece) => piece.rows.map((row) => row[1])));
  /** @param {number} position */
  const nameOf = (position) => {
    if (position >= after) return "after";
    if (requests_per_position) {
      return `request ${numberText(Math.floor(position) * requests_per_position)}`;
    }
    return position < 1 ? "start-up" : `step ${numberText(Math.floor(position))}`;
  };
  /** @param {Canvas} canvas */
  function draw(canvas) {
    const { g, x, width, height } = canvas;
    const [inA, inB] = curves.map((pieces) => pieces.map((it) => columnsOf(it.rows, x, it.end)));
    for (const it of inA) drawArea(canvas, it, () => 0, (row) => row[1]).attr("class", "run-a");
    for (const it of inB) drawLine(canvas, it).attr("class", "line run-b");
    const same = a.limit === b.limit;
    if (a.limit) drawLimit(canvas, { name: same ? "limit" : "A's limit", bytes: a.limit });
    if (b.limit && !same) drawLimit(canvas, { name: "B's limit", bytes: b.limit }, 150);
    if (parting !== null && x(parting) >= 0 && x(parting) <= width) {
      const mark = g.append("g").attr("class", "mark peak").attr(
        "transform",
        `translate(${x(parting)},0)`,
      );
      mark.append("path").attr("d", `M0,0v${height}`);
      mark.append("text").attr("y", -4).text("they part");
    }
  }
  const legend = el("div.legend");
  const figure = plot({
    label: `The two runs' peaks, step by step. ${parting_text}`,
    end,
    finest: 2,
    centre: parting !== null ? parting + 0.5 : end * 0.999,
    panels: [{ height: 280, top: topFor(highest, [a.limit, b.limit]), draw }],
    ticks: (x, count) =>
      x.ticks(count).filter((/** @type {number} */ it) => Number.isInteger(it) && it < steps)
        .concat(has_after ? [(after + end) / 2 - 0.5] : [])
        .map((/** @type {number} */ it) => [it + 0.5, nameOf(it + 0.5)])
        .filter((/** @type {[number, string]} */ [it]) =>
          x.domain()[0] <= it && it <= x.domain()[1]
        ),
    point(position, x) {
      const rows = curves.map((pieces, i) => {
        const row = pieces.map((it) => rowAt(it.rows, x, it.end, position)).find(Boolean);
        const sign = i === 0 ? swatch("var(--wash)") : lineSwatch("line run-b");
        return el(
          "li",
          sign,
          el("span.name", "AB"[i]),
          el("span.value", row ? sizeText(row[1]) : ""),
        );
      });
      fill(legend, el("p", "The peak of ", el("strong", nameOf(position))), el("ul", ...rows));
    },
  });
  return section("timeline", "Step by step", parting_text, el("div.beside", figure, legend));
}

/**
 * @param {string} id
 * @param {string} title
 * @param {Difference[]} differences
 */
function differencesSection(id, title, differences) {
  const largest = Math.max(...differences.map((it) => Math.abs(it.b - it.a)));
  const list = table(differences, [
    { name: "Holder", value: (it) => it.name },
    numberColumn("A", (it) => it.a, sizeText),
    numberColumn("B", (it) => it.b, sizeText),
    {
      name: "Change",
      numeric: true,
      value: (it) => it.b - it.a,
      show: ({ a, b }) => [
        (b < a ? "−" : "+") + sizeText(Math.abs(b - a)),
        meter(Math.abs(b - a) / largest),
      ],
    },
  ], "Search holders");
  return differences.length > 0 && section(id, title, null, list);
}

/** @param {Comparison} comparison */
export function comparisonSections(comparison) {
  const { a, b } = comparison;
  /** @type {(side: Side, paint: string) => import("./bars.js").Part[]} */
  const parts = (side, paint) => {
    const refused = Math.min(side.refused, side.bytes);
    return [[side.bytes - refused, paint], [refused, fillOf("refused")]];
  };
  return [
    el(
      "header",
      el("div.verdict", el("h1", comparison.title), el("p.summary", comparison.summary)),
      el(
        "div.cards",
        el(
          "div.card",
          bars([["A", ...parts(a, "var(--wash)")], ["B", ...parts(b, "var(--fill-1)")]]),
          a.refused + b.refused > 0 && el("p.caption", swatch(fillOf("refused")), " refused"),
          el("p", el("strong", "A: "), a.text),
          el("p", el("strong", "B: "), b.text),
        ),
      ),
      noteList(comparison.notes),
    ),
    a.stretches && overlaySection(comparison),
    differencesSection("differences", "What differs", comparison.differences),
    differencesSection("pinned", "What differs in pinned memory", comparison.pinned_differences),
  ];
}
