// What uPlot is told. `props()` gives the chart's latest properties, so that new data needs no new chart.
import * as format from "../lib/format.js";
import { color } from "../lib/theme.js";
import { longestStep } from "./axis.js";

const FONT = "11px Inter, system-ui, sans-serif";
const Y_AXIS_WIDTH = 56;
const DAY = "\n{D} {MMM}";
const DATE = `${DAY} {YYYY}`;
// For each size of step: the label, and what is added at a new year, month, day, hour, minute and second.
const TIME_LABELS = [
  [86400 * 365, "{YYYY}", null, null, null, null, null, null, 1],
  [86400 * 28, "{MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [86400, "{D} {MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [60, "{HH}:{mm}", DATE, null, DAY, null, null, null, 1],
  [1, "{HH}:{mm}:{ss}", DATE, null, DAY, null, null, null, 1],
  [0.001, "{mm}:{ss}.{fff}", `${DATE} {HH}h`, null, DAY, null, null, null, 1],
];
const WHOLE_STEPS = Array.from({ length: 15 }, (_, power) =>
  [1, 2, 5].map((each) => each * 10 ** power),
).flat();

export function plotOptions(props, width, onCursor) {
  const { axis, height, lines, yScale, yAxis, onZoom } = props();
  return {
    width,
    height,
    padding: [8, 12, 0, 0],
    legend: { show: false },
    cursor: {
      y: false,
      sync: {
        key: "rows",
        filters: { pub: (type) => type.startsWith("mousemove") || type === "mouseleave" },
      },
      drag: { x: Boolean(onZoom), setScale: false, dist: 6 },
      points: { size: 7 },
      bind: { dblclick: () => null },
    },
    scales: { x: { time: axis.isTime, range: () => props().axis.range }, y: { range: padded, ...yScale } },
    axes: [xAxisOf(axis), { ...styled(), size: yAxisWidth, space: 28, values: yLabels, ...yAxis }],
    series: [{}, ...lines.map((line) => seriesOf(line, props))],
    hooks: {
      drawAxes: [(plot) => shade(plot, props())],
      draw: [(plot) => clipped(plot, () => props().paint?.(plot))],
      setCursor: [onCursor],
      setSelect: [(plot) => zoom(plot, props())],
    },
  };
}

const styled = () => ({
  font: FONT,
  stroke: color("muted"),
  grid: { stroke: color("grid"), width: 1 },
  ticks: { show: false },
});

function xAxisOf({ isTime }) {
  const rows = (_, ticks) => ticks.map((row, place) => `${place ? "" : "row "}${format.count(row)}`);
  const labels = isTime ? { values: TIME_LABELS } : { values: rows, incrs: WHOLE_STEPS };
  return { ...styled(), size: isTime ? 38 : 26, space: 72, lineGap: 1.25, ...labels };
}

/** The same for all charts, so that they line up, unless a label would lose its first digits. */
const yAxisWidth = (_, labels) =>
  Math.max(Y_AXIS_WIDTH, ...(labels ?? []).map((label) => 6.5 * label?.length + 8 || 0));

const yLabels = (_, ticks) => format.distinct(ticks, 1);

/** Around the data, and not from zero: a fault may be a small step in a large reading. */
function padded(_, low, high) {
  if (low == null) return [0, 1];
  const isFlat = high - low <= 1e-12 * Math.abs(high);
  const margin = isFlat ? Math.abs(high) * 0.01 || 1 : (high - low) * 0.08;
  return [low - margin, high + margin];
}

function seriesOf(line, props) {
  return {
    stroke: color(line.color),
    fill: line.fill && color(line.color, 0.1),
    width: line.width ?? 1.5,
    dash: line.dash?.map((length) => length * devicePixelRatio),
    points: { size: 4, fill: color(line.color), show: false, filter: loneReadings },
    gaps: (plot, _, __, ___, gaps) => (props().axis.isTime ? withPauses(plot, gaps) : gaps),
  };
}

/** A reading between two missing ones is on no line, so it gets a dot. */
function loneReadings(plot, series) {
  const values = plot.data[series];
  const isLone = (place) => values[place] != null && values[place - 1] == null && values[place + 1] == null;
  const lone = [...values.keys()].filter(isLone);
  return lone.length ? lone : null;
}

/** No line is drawn across a time in which nothing was sent. */
function withPauses(plot, gaps) {
  const [xs] = plot.data;
  const longest = longestStep(xs);
  const pixel = (x) => Math.round(plot.valToPos(x, "x", true));
  const pauses = xs.flatMap((x, place) =>
    x - xs[place - 1] > longest ? [[pixel(xs[place - 1]), pixel(x)]] : [],
  );
  return [...gaps, ...pauses].sort((a, b) => a[0] - b[0]);
}

function shade(plot, { spans = [], axis, page }) {
  const { ctx, bbox } = plot;
  const visible = spans.filter(({ from, to }) => to >= page.row[0] && from <= page.row.at(-1));
  clipped(plot, () => {
    for (const span of visible) {
      const [left, right] = [span.from, span.to].map((row) => plot.valToPos(axis.xOf(row), "x", true));
      ctx.fillStyle = color(span.color, 0.13);
      ctx.fillRect(left - 1, bbox.top, Math.max(right - left + 2, 3), bbox.height);
    }
  });
}

function clipped({ ctx, bbox }, draw) {
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  draw();
  ctx.restore();
}

function zoom(plot, { axis, onZoom }) {
  const { left, width } = plot.select;
  if (!width) return;
  plot.setSelect({ left: 0, width: 0 }, false);
  onZoom(...[left, left + width].map((position) => axis.rowAt(plot.posToVal(position, "x"))));
}
