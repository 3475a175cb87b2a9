// Numbers as the text report writes them.

const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];

/** @param {number} bytes */
function unitOf(bytes) {
  return Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), UNITS.length - 1);
}

/** @param {number} bytes */
export function sizeText(bytes) {
  const unit = unitOf(bytes);
  const value = bytes / 1024 ** unit;
  return `${value >= 100 ? Math.round(value) : Number(value.toPrecision(3))} ${UNITS[unit]}`;
}

/** @param {number} top round sizes up to this one, about `count` of them */
export function sizeTicks(top, count = 5) {
  return d3.range(0, top, 2 ** Math.max(Math.round(Math.log2(top / count)), 0));
}

/** @param {number} number */
export function numberText(number) {
  return number.toLocaleString("en-US");
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function countText(count, noun) {
  return `${numberText(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function shareText(part, whole) {
  const percent = 100 * part / Math.max(whole, 1);
  return percent > 0 && percent < 1 ? "<1%" : `${Math.round(percent)}%`;
}

/**
 * A time with the digits that a view of `span` seconds needs.
 * @param {number} seconds
 * @param {number} span
 */
export function timeText(seconds, span) {
  const [unit, name] = timeUnit(span);
  const digits = Math.min(Math.max(Math.ceil(2 - Math.log10(span / unit)), 0), 6);
  return `${Number((seconds / unit).toFixed(digits))} ${name}`;
}

/**
 * @param {number} span
 * @returns {[number, string]}
 */
export function timeUnit(span) {
  return span > 3 * 3600 ? [3600, "h"] : span > 600 ? [60, "min"] : [1, "s"];
}
