// The top of a page: the answer, what to change, and the request.
import { bars } from "./bars.js";
import { el, folded } from "./dom.js";
import { fillOf } from "./fills.js";
import { countText } from "./format.js";
/** @import { Frame, Report, Request } from "./data.d.ts" */

const FRAMES_IN_VIEW = 6;

/** @param {Frame[]} frames */
function frameList(frames) {
  const rows = frames.map(([name, place, users]) =>
    el(users ? "li.users" : "li", el("span", name), " ", el("span.place", place))
  );
  return el("ol.stack", ...rows);
}

/** @param {Frame[]} frames innermost first; a long stack shows the user's own until it is opened */
export function stackView(frames) {
  if (frames.length <= FRAMES_IN_VIEW) return frames.length > 0 && frameList(frames);
  const own = frames.filter((frame, i) => i === 0 || frame[2]);
  return el(
    "div",
    frameList((own.length > 1 ? own : frames).slice(0, FRAMES_IN_VIEW)),
    folded(`All ${countText(frames.length, "frame")}`, frameList(frames)),
  );
}

/** @param {string[]} notes */
export function noteList(notes) {
  return notes.length > 0 && el("ul.notes", ...notes.map((note) => el("li", note)));
}

/** @param {Request} request */
function requestCard(request) {
  const what = [request.op, request.tensor].filter(Boolean).join(", ");
  return el(
    "div.card",
    el("h2", "The request"),
    bars([
      ["In use", [request.in_use, fillOf("others")]],
      ["Request", [request.bytes, fillOf("refused")]],
      ["Both", [request.in_use, fillOf("others")], [request.bytes, fillOf("refused")]],
      ["Limit", [request.limit, "var(--free)"]],
    ]),
    what && el("p.code", what),
    stackView(request.stack),
  );
}

/** @param {Report} report */
function adviceCard({ advice, useless }) {
  const items = advice.map(([change, why]) => el("li", el("strong", change), " ", el("span", why)));
  return el(
    "div.card",
    el("h2", "What to change"),
    el("ol.advice", ...items),
    useless && el("p.caption", `Of no help here: ${useless}.`),
  );
}

/** @param {Report} report */
export function verdictSection(report) {
  const { crash, request } = report;
  const said = crash?.reason && report.summary.includes(crash.reason);
  const tone = report.bad ? ".bad" : report.warning ? ".warning" : "";
  return el(
    "header",
    el(
      `div.verdict${tone}`,
      el("h1", report.title),
      el("p.summary", report.summary),
      report.details.length > 0 && el("p", report.details.join(" ")),
    ),
    el(
      "div.cards",
      report.advice.length > 0 && adviceCard(report),
      request && (request.bytes !== null || request.stack.length > 0) && requestCard(request),
      crash && el(
        "div.card",
        el("h2", "The crash"),
        el("p", el("strong", crash.what), ". ", !said && crash.reason),
        stackView(crash.stack),
      ),
    ),
    noteList(report.notes),
  );
}
