// Lays the page out. The analyzer has done the computing.
import { comparisonSections } from "./comparison.js";
import { button, el, fill, folded, section } from "./dom.js";
import { fillDefinitions } from "./fills.js";
import { flameSection } from "./flame.js";
import { binsSection, holdersSection } from "./lists.js";
import { mapSection } from "./map.js";
import { ranksSection } from "./ranks.js";
import { timelineSection } from "./timeline.js";
import { verdictSection } from "./verdict.js";
/** @import { Comparison, Report } from "./data.d.ts" */

const OWN_FILLS = 7;

/** @param {Report} report */
function reportSections(report) {
  const { timeline, ranks, map, flame, bins, holders } = report;
  const series = timeline?.bands ?? holders.slice(0, OWN_FILLS).map((holder) => holder.name);
  return [
    verdictSection(report),
    timeline && timelineSection(report, timeline),
    ranks && ranksSection(ranks),
    map && mapSection(report, map, series),
    holders.length > 0 && holdersSection(report, series),
    flame && map?.sites.some((site) => site.op || site.stack.length > 0) &&
    flameSection(report, flame),
    bins?.some((bin) => bin.chunks > 0) && binsSection(report, bins),
    !report.recorded && section(
      "record",
      "What a log does not have",
      "For the timeline, and each chunk's stack and age, record the job:",
      el("p.code", "oomtape run -- COMMAND"),
    ),
  ];
}

function switchTheme() {
  const { style } = document.documentElement;
  const dark = style.colorScheme
    ? style.colorScheme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
}

/** @type {Report | Comparison} */
const data = JSON.parse(document.getElementById("data")?.textContent ?? "");
const facts = data.kind === "report" ? data.facts : ["comparison"];
document.title = `${data.title} · oomtape`;
fill(
  document.querySelector("main") ?? document.body,
  fillDefinitions(),
  el(
    "div.top",
    el("strong", "oomtape"),
    el("span.facts", facts.join(" · ")),
    button("Light or dark", switchTheme),
  ),
  ...(data.kind === "report" ? reportSections(data) : comparisonSections(data)),
  el("section", folded("The same as text, to paste", el("pre", data.text))),
);
