// Each holder has one fill all over the page: a colour, and a hatch that tells it apart without one.

const HATCHES = {
  "0": "",
  "1": "M-1,9L9,-1M-1,1L1,-1M7,9L9,7",
  "2": "M1.5,2h1M5.5,6h1",
  "3": "M0,4h8",
  "4": "M-1,-1L9,9M-1,7L1,9M7,-1L9,1",
  "5": "M4,0v8",
  "6": "M0,0L8,8M8,0L0,8",
  "others": "",
  "unknown": "M0,4h8M4,0v8",
  "refused": "M-1,9L9,-1M-1,1L1,-1M7,9L9,7M-1,5L5,-1M3,9L9,3",
};

export function fillDefinitions() {
  const svg = d3.create("svg").attr("class", "definitions").attr("aria-hidden", "true");
  for (const [name, hatch] of Object.entries(HATCHES)) {
    const pattern = svg.append("pattern").attr("id", `fill-${name}`)
      .attr("width", 8).attr("height", 8).attr("patternUnits", "userSpaceOnUse");
    pattern.append("rect").attr("width", 8).attr("height", 8).style("fill", `var(--fill-${name})`);
    pattern.append("path").attr("class", `hatch hatch-${name}`).attr("d", hatch);
  }
  return svg.node();
}

/** @param {string | number} name */
export function fillOf(name) {
  return `url(#fill-${name})`;
}

/**
 * @param {string[]} series the holders that have a fill of their own
 * @param {string} holder
 */
export function holderFill(series, holder) {
  return fillOf(series.includes(holder) ? series.indexOf(holder) : "others");
}

/** @param {string} paint */
export function swatch(paint) {
  const svg = d3.create("svg").attr("class", "swatch").attr("aria-hidden", "true");
  svg.append("rect").attr("width", "100%").attr("height", "100%").style("fill", paint);
  return svg.node();
}

/** @param {string} style a line's class */
export function lineSwatch(style) {
  const svg = d3.create("svg").attr("class", "swatch bare").attr("aria-hidden", "true");
  svg.append("path").attr("class", style).attr("d", "M0,7h20");
  return svg.node();
}
