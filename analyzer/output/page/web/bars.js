// Sizes side by side, to one scale.
import { el } from "./dom.js";
import { sizeText } from "./format.js";

/** @typedef {[bytes: number | null, paint: string]} Part */

/**
 * Rows with a part that is not known are left out.
 * @param {[name: string, ...parts: Part[]][]} rows
 */
export function bars(rows) {
  const known = rows.filter(([, ...parts]) => parts.every(([bytes]) => bytes !== null));
  const totals = known.map(([, ...parts]) => d3.sum(parts, (/** @type {Part} */ it) => it[0]));
  const scale = 100 / Math.max(...totals, 1);
  const cells = known.flatMap(([name, ...parts], i) => {
    const svg = d3.create("svg").attr("aria-hidden", "true");
    let left = 0;
    for (const [bytes, paint] of parts) {
      if (!bytes) continue;
      const width = Math.max(bytes * scale, 0.3);
      svg.append("rect").attr("x", `${Math.min(left, 100 - width)}%`).attr("width", `${width}%`)
        .attr("y", 0.5).attr("height", 15).style("fill", paint);
      left += width;
    }
    return [el("span", name), svg.node(), el("span.value", sizeText(totals[i]))];
  });
  return known.length > 1 && el("div.bars", ...cells);
}
