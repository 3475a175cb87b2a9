// Each rank's pool over the run, all to one scale.
import { drawing, el, section } from "./dom.js";
import { numberText, sizeText, timeText } from "./format.js";
import { columnsOf, drawArea, drawLine, topFor } from "./plot.js";
/** @import { Rank } from "./data.d.ts" */

const RANK_HEIGHT = 72;
/** @type {Record<string, string>} */
const FAILED = { first_to_fail: "▼ failed first", failed: "▼ failed" };

/**
 * @param {Rank} rank
 * @param {number} end
 * @param {number} top
 */
function rankChart(rank, end, top) {
  return drawing(`Rank ${rank.number} over the run`, (svg, width) => {
    const x = d3.scaleLinear().domain([0, end]).range([0, width]);
    const y = d3.scaleLinear().domain([0, top]).range([RANK_HEIGHT, 0]);
    const g = svg.attr("height", RANK_HEIGHT + 1);
    const canvas = { g, x, y, width, height: RANK_HEIGHT, top };
    const columns = columnsOf(rank.points, x, rank.end ?? end);
    drawArea(canvas, columns, () => 0, (point) => point[1]).attr("class", "wash");
    drawLine(canvas, columns).attr("class", "line");
    g.append("path").attr("class", "step").attr("d", `M0,${RANK_HEIGHT}h${width}`);
    if (rank.limit && rank.limit <= top) {
      g.append("path").attr("class", "limit").attr("d", `M0,${y(rank.limit)}h${width}`);
    }
    if (rank.failed_at !== null && FAILED[rank.role]) {
      g.append("g").attr("class", "mark failure").append("path")
        .attr("d", `M${x(rank.failed_at)},0v${RANK_HEIGHT}`);
    }
  }).element;
}

/** @param {{ count: number, shown: Rank[] }} ranks */
export function ranksSection({ count, shown }) {
  const drawn = shown.filter((rank) => rank.points.length > 0);
  // Ranks that wait for a dead one would otherwise take up the whole width.
  const ends = drawn.map((it) =>
    Math.max(FAILED[it.role] && it.failed_at || 0, it.points[it.points.length - 1][0])
  );
  const end = Math.max(...ends, 0.001) * 1.05;
  const top = topFor(Math.max(...drawn.map((it) => it.peak ?? 0)), drawn.map((it) => it.limit));
  const cards = shown.map((rank) =>
    el(
      FAILED[rank.role] ? "div.card.failed" : "div.card",
      el(
        "h3",
        `Rank ${rank.number}`,
        rank.host && el("span.hint", rank.host),
        FAILED[rank.role] && el("span.bad", FAILED[rank.role]),
      ),
      rank.points.length > 0 && rankChart(rank, end, top),
      el("p", rank.peak !== null && el("strong", `Peak ${sizeText(rank.peak)}. `), rank.story),
    )
  );
  const caption = [
    drawn.length > 0 && `Each chart runs to ${timeText(end, end)} and ${sizeText(top)}.`,
    shown.length < count &&
    `Of ${numberText(count)} ranks, these ${shown.length} failed or peaked highest.`,
  ];
  return section(
    "ranks",
    "Ranks",
    caption.filter(Boolean).join(" "),
    el("div.multiples", ...cards),
  );
}
