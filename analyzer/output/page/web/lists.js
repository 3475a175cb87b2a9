// A report's tables: holders and bins.
import { el, section } from "./dom.js";
import { holderFill, swatch } from "./fills.js";
import { numberText, shareText, sizeText } from "./format.js";
import { meter, numberColumn, table } from "./table.js";
/** @import { Bin, Holder, Report } from "./data.d.ts" */

/**
 * @param {Report} report
 * @param {string[]} series
 */
export function holdersSection({ holders, holders_of }, series) {
  const total = d3.sum(holders, (/** @type {Holder} */ it) => it.bytes);
  const filled = holders.some((it) => series.includes(it.name));
  const list = table(holders, [
    {
      name: "Holder",
      value: (it) => it.name,
      show: (it) => el("span.holder", filled && swatch(holderFill(series, it.name)), it.name),
    },
    numberColumn("Size", (it) => it.bytes, sizeText),
    numberColumn("Share", (it) => it.bytes, (bytes) => shareText(bytes, total)),
    numberColumn("Chunks", (it) => it.count, numberText),
    { name: "Tensor", value: (it) => it.tensor },
    { name: "Made in", value: (it) => it.age },
    { name: "Line", value: (it) => it.line && !it.name.includes(it.line) ? it.line : null },
  ], "Search holders");
  return section("holders", `Holders of ${holders_of}`, `${sizeText(total)} in all.`, list);
}

/**
 * @param {Report} report
 * @param {Bin[]} bins
 */
export function binsSection({ request, when }, bins) {
  const asked = bins.findLast((bin) => bin.size <= Math.max(request?.bytes ?? 0, 256));
  const wanted = request?.bytes ? asked : undefined;
  const largest = d3.max(bins, (/** @type {Bin} */ bin) => bin.bytes);
  const list = table(bins.filter((bin) => bin.chunks > 0 || bin === wanted), [
    {
      ...numberColumn("Bin", (/** @type {Bin} */ it) => it.size, sizeText),
      show: (it) => [it === wanted && el("strong.bad", "the request ▸ "), sizeText(it.size)],
    },
    numberColumn("Chunks", (it) => it.chunks, numberText),
    numberColumn("In use", (it) => it.chunks_in_use, numberText),
    numberColumn("Free", (it) => it.chunks - it.chunks_in_use, numberText),
    numberColumn("Bytes in use", (it) => it.bytes_in_use, sizeText),
    numberColumn("Requested", (it) => it.bytes_requested, sizeText),
    numberColumn("Bytes free", (it) => it.bytes - it.bytes_in_use, sizeText),
    {
      name: "All bytes",
      numeric: true,
      value: (it) => it.bytes,
      show: (it) => [sizeText(it.bytes), meter(it.bytes / largest)],
    },
  ]);
  const caption = "A bin has the chunks from its size up to twice that. Empty bins are left out.";
  return section("bins", `Bins ${when}`, caption, list);
}
