// The whole run: the pool by holder, and pinned and host memory beneath.
import { el, fill, section } from "./dom.js";
import { fillOf, lineSwatch, swatch } from "./fills.js";
import { sizeText, timeText, timeUnit } from "./format.js";
import { columnsOf, drawArea, drawLimit, drawLine, plot, rowAt, topFor } from "./plot.js";
/** @import { Mark, Point, Report, Strip, Timeline } from "./data.d.ts" */
/** @import { Canvas, Panel } from "./plot.js" */

const [IN_USE, RESERVED, FIRST_BAND] = [1, 2, 3];
const GLYPHS = { step: "", tolerated: "▽", failure: "▼", peak: "◆", crash: "✕" };
const LINE_STYLES = ["line", "line dashed", "line dotted"];

/**
 * @param {number[]} level
 * @param {number} count
 */
function sumOfBands(level, count) {
  return d3.sum(level.slice(FIRST_BAND, FIRST_BAND + count));
}

/**
 * @param {Canvas} canvas
 * @param {Mark[]} steps those in view
 */
function drawSteps({ g, x, height }, steps) {
  let [lastLine, lastText] = [-Infinity, -Infinity];
  for (const step of steps) {
    const at = Math.round(x(step.time)) + 0.5;
    if (at - lastLine < 6) continue;
    g.append("path").attr("class", "step").attr("d", `M${lastLine = at},${height}v6`);
    if (at - lastText < 90) continue;
    g.append("path").attr("class", "step faint").attr("d", `M${at},0v${height}`);
    g.append("text").attr("class", "step-name").attr("x", (lastText = at) + 3)
      .attr("y", height + 14).text(`step ${step.text}`);
  }
}

/**
 * @param {Canvas} canvas
 * @param {Timeline} timeline
 */
function drawMarks(canvas, timeline) {
  const { g, x, height } = canvas;
  const [left, right] = x.domain();
  const marks = timeline.marks.filter((mark) => left <= mark.time && mark.time <= right);
  drawSteps(canvas, marks.filter((mark) => mark.kind === "step"));
  for (const mark of marks.filter((it) => it.kind !== "step").reverse()) {
    const sign = g.append("g").attr("class", `mark ${mark.kind}`)
      .attr("transform", `translate(${x(mark.time)},0)`);
    if (mark.kind !== "tolerated") sign.append("path").attr("d", `M0,0v${height}`);
    sign.append("text").attr("y", mark.kind === "crash" ? -14 : -2).text(GLYPHS[mark.kind])
      .append("title").text(mark.text);
  }
}

/**
 * @param {Canvas} canvas
 * @param {number} time
 * @param {number} inUse
 * @param {number} request
 */
function drawRequest({ g, x, y, width, top }, time, inUse, request) {
  const at = x(time);
  if (at < 0 || at > width) return;
  g.append("rect").attr("class", "request").style("fill", fillOf("refused"))
    .attr("x", at - 5).attr("width", 10).attr("y", y(inUse + request))
    .attr("height", Math.max(y(inUse) - y(inUse + request), 2));
  const side = at > width / 2 ? -1 : 1;
  g.append("text").attr("class", "label bad").attr("text-anchor", side < 0 ? "end" : "start")
    .attr("x", at + 10 * side).attr("y", Math.max(y(inUse + request) - 4, 10))
    .text(`${sizeText(request)} refused${inUse + request > top ? " ↑" : ""}`);
}

/**
 * @param {Report} report
 * @param {Timeline} timeline
 * @returns {Panel}
 */
function poolPanel({ request }, timeline) {
  const { levels, bands, end, limits, instant } = timeline;
  const highest = d3.max(levels, (/** @type {number[]} */ level) => level[IN_USE]);
  const reserved = d3.max(levels, (/** @type {number[]} */ level) => level[RESERVED]);
  const demand = request?.bytes && request.in_use !== null ? request.in_use + request.bytes : null;
  const wanted = [reserved, demand, ...limits.map((limit) => limit.bytes)];
  return {
    height: 300,
    top: topFor(highest, wanted),
    draw(canvas) {
      const columns = columnsOf(levels, canvas.x, end);
      drawArea(canvas, columns, () => 0, (level) => level[IN_USE])
        .attr("class", "total").style("fill", fillOf("unknown"));
      for (let i = 0; i <= bands.length; i++) {
        drawArea(canvas, columns, (it) => sumOfBands(it, i), (it) => sumOfBands(it, i + 1))
          .attr("class", "band").style("fill", fillOf(i < bands.length ? i : "others"));
      }
      if (timeline.reserves) {
        drawLine(canvas, columnsOf(levels, canvas.x, end, RESERVED), RESERVED).attr(
          "class",
          "line",
        );
      }
      limits.forEach((limit, i) => drawLimit(canvas, limit, 170 * i));
      drawMarks(canvas, timeline);
      if (request?.bytes && demand && instant !== null) {
        drawRequest(canvas, instant, demand - request.bytes, request.bytes);
      }
    },
  };
}

/**
 * @param {Strip} strip
 * @param {number} end
 * @returns {Panel}
 */
function stripPanel(strip, end) {
  const points = strip.lines.flatMap((line) => line.points);
  return {
    name: strip.name,
    height: 64,
    top: topFor(d3.max(points, (/** @type {Point} */ point) => point[1]), [strip.limit?.bytes]),
    draw(canvas) {
      strip.lines.forEach((line, i) => {
        const columns = columnsOf(line.points, canvas.x, end);
        if (i === 0) drawArea(canvas, columns, () => 0, (point) => point[1]).attr("class", "wash");
        drawLine(canvas, columns).attr("class", LINE_STYLES[i % LINE_STYLES.length]);
      });
      if (strip.limit) drawLimit(canvas, strip.limit);
    },
  };
}

/**
 * @param {Node} sign
 * @param {string} name
 * @param {number | undefined} bytes
 */
function legendRow(sign, name, bytes) {
  const text = el("span.name", name);
  text.title = name;
  return el("li", sign, text, el("span.value", bytes === undefined ? "" : sizeText(bytes)));
}

/**
 * The legend, with each figure as it is at `time`.
 * @param {Timeline} timeline
 * @param {number} time
 * @param {D3} x
 */
function legendAt({ levels, bands, end, gaps, reserves, strips }, time, x) {
  const level = rowAt(levels, x, end, time);
  const names = [...bands, "other holders"];
  const rows = names.map((name, i) =>
    legendRow(swatch(fillOf(i < bands.length ? i : "others")), name, level?.[FIRST_BAND + i])
  );
  if (!levels.some((it) => it[FIRST_BAND + bands.length] > 0)) rows.pop();
  if (gaps.length > 0) {
    const unknown = level && Math.max(level[IN_USE] - sumOfBands(level, names.length), 0);
    rows.push(legendRow(swatch(fillOf("unknown")), "holder no longer known", unknown));
  }
  rows.reverse();
  if (reserves) rows.unshift(legendRow(lineSwatch("line"), "reserved", level?.[RESERVED]));
  const beneath = strips.flatMap((strip) =>
    strip.lines.map((line, i) => {
      const sign = lineSwatch(LINE_STYLES[i % LINE_STYLES.length]);
      return legendRow(sign, `${strip.name}: ${line.name}`, rowAt(line.points, x, end, time)?.[1]);
    })
  );
  const when = timeText(time, (x.domain()[1] - x.domain()[0]) / 4);
  return [
    el("p", `Around ${when}, up to `, el("strong", `${sizeText(level?.[IN_USE] ?? 0)} in use`)),
    el("ul", ...rows),
    el("ul", ...beneath),
  ];
}

/**
 * The three steps before the instant that the page is about.
 * @param {Timeline} timeline
 * @returns {Record<string, [number, number]>}
 */
function lastSteps({ marks, instant }) {
  const steps = marks.filter((mark) => mark.kind === "step" && mark.time <= (instant ?? -1));
  if (instant === null || steps.length < 2) return {};
  const from = (steps.at(-3) ?? steps[0]).time;
  const to = Math.max(instant, 2 * steps[steps.length - 1].time - steps[steps.length - 2].time);
  return { "Last steps": [from - (to - from) / 20, to + (to - from) / 20] };
}

/**
 * @param {Report} report
 * @param {Timeline} timeline
 */
export function timelineSection(report, timeline) {
  const legend = el("div.legend");
  const end = Math.max(timeline.end, 0.001) * 1.01;
  const figure = plot({
    label: `Memory of ${report.pool} over the run. ${report.summary}`,
    end,
    finest: 20e-6,
    centre: timeline.instant ?? timeline.end,
    views: lastSteps(timeline),
    panels: [
      poolPanel(report, timeline),
      ...timeline.strips.map((it) => stripPanel(it, timeline.end)),
    ],
    ticks(x, count) {
      const [left, right] = x.domain();
      const [unit] = timeUnit(right - left);
      return d3.ticks(left / unit, right / unit, count)
        .map((/** @type {number} */ tick) => [tick * unit, timeText(tick * unit, right - left)]);
    },
    point: (time, x) => fill(legend, ...legendAt(timeline, time, x)),
  });
  const notable = timeline.marks.filter((mark) => mark.kind !== "step");
  const marks = notable.slice(0, 4).concat(notable.slice(4).filter((it) => it.kind === "crash"))
    .map((it) => el("li", el(`span.${it.kind}`, GLYPHS[it.kind]), ` ${it.text}`));
  const caption = [
    report.steps && `${report.steps}.`,
    timeline.gaps.length > 0 &&
    "Where the ring has wrapped, it shows the most that was in use, and the holders that outlived it.",
  ];
  return section(
    "timeline",
    `${report.pool} over the run`,
    caption.filter(Boolean).join(" "),
    el("div.beside", el("div", figure, el("ul.marks", ...marks)), legend),
  );
}
