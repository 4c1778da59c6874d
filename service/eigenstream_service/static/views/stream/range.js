// The choice of rows: a span that follows the stream, or a zoom that stays put.
import * as format from "../../lib/format.js";
import { SPANS } from "../../lib/history.js";
import { html } from "../../lib/html.js";
import { linkWith, setParams } from "../../lib/router.js";
import { IconButton } from "../../parts/icon.js";
import { Choices } from "../../parts/layout.js";

const FEWEST_ROWS = 10;
const RANGES = [[undefined, "Recent"], ...Object.keys(SPANS).map((span) => [span, span]), ["all", "All"]];

export function rangeOf({ range, from, to }) {
  const [first, last] = [from, to].map((text) => (/^\d{1,15}$/.test(text) ? Number(text) : undefined));
  return first == null ? { range } : { from: first, to: last };
}

export function zoomTo(from, to) {
  const first = Math.max(0, Math.round(from));
  setParams({ from: first, to: Math.max(Math.round(to), first + FEWEST_ROWS) });
}

export function RangeBar({ wanted, scores, rows }) {
  const isZoomed = wanted.from != null;
  const links = RANGES.map(([range, text]) => [
    text,
    linkWith({ range, from: null, to: null }),
    !isZoomed && range === wanted.range,
  ]);
  const [first, last] = [scores.row[0], scores.row.at(-1)];
  const size = last - first;
  const step = (name, label, from, to, isPossible) =>
    html`<${IconButton} name=${name} label=${label} aria-disabled=${!isPossible}
      onClick=${() => isPossible && zoomTo(from, to)} />`;
  const [back, ahead] = [Math.min(size / 2, first), Math.min(size / 2, rows - 1 - last)];
  return html`<div class="line ranges">
    <${Choices} label="Range" links=${links} />
    <div class="segments" role="group" aria-label="Move and zoom">
      ${step("left", "Earlier", first - back, last - back, back > 0)}
      ${step("minus", "Zoom out", first - size / 2, last + size / 2, size > 0)}
      ${step("plus", "Zoom in", first + size / 4, last - size / 4, size > FEWEST_ROWS)}
      ${step("right", "Later", first + ahead, last + ahead, isZoomed && ahead > 0)}
    </div>
    ${
      first != null &&
      html`<span class="hint end">
        ${format.dateTime(scores.timestamp[0])} to ${format.zonedDateTime(scores.timestamp.at(-1))}
      </span>`
    }
  </div>`;
}
