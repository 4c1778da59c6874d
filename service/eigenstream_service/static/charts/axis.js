// Places rows along the x axis: by time where their timestamps allow, and else by number.
import * as format from "../lib/format.js";

const GAP_STEPS = 20;

/** Rows sent without timestamps share their batch's time of arrival, and a sender's clock may step back. */
export function axisOf({ row, timestamp }) {
  const steps = timestamp.slice(1).map((time, place) => time - timestamp[place]);
  const moving = steps.filter((step) => step > 0).length;
  const isTime = steps.every((step) => step >= 0) && moving > steps.length / 2;
  const xs = isTime ? timestamp : row;
  return {
    isTime,
    range: xs.length > 1 ? [xs[0], xs.at(-1)] : [xs[0] - 1, xs[0] + 1],
    xsOf: (page) => (isTime ? neverFalling(page.timestamp) : page.row),
    xOf: (each) => interpolate(row, xs, each),
    rowAt: (x) => Math.round(interpolate(xs, row, x)),
  };
}

export const describeRow = (page, place) =>
  `${format.dateTime(page.timestamp[place])} · row ${format.count(page.row[place])}`;

/** The longest step that is not a pause in the stream. */
export function longestStep(xs) {
  const steps = xs
    .slice(1)
    .map((x, place) => x - xs[place])
    .filter(Boolean);
  return GAP_STEPS * (steps.sort((a, b) => a - b)[steps.length >> 1] ?? 1);
}

function neverFalling(values) {
  let highest = -Infinity;
  return values.map((value) => (highest = Math.max(highest, value)));
}

function interpolate(from, to, value) {
  const after = from.findIndex((each) => each >= value);
  if (after <= 0) return to.at(after);
  const share = (value - from[after - 1]) / (from[after] - from[after - 1]);
  return to[after - 1] + share * (to[after] - to[after - 1]);
}
