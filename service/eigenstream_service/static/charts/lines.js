// The line charts: scores, a feature's readings, and the models' errors.
import * as format from "../lib/format.js";
import { html } from "../lib/html.js";
import { color } from "../lib/theme.js";
import { Plot } from "./plot.js";
import { Swatch } from "./tooltip.js";

const THRESHOLD = 1;
const OBSERVED = { label: "Observed", color: "series-1" };
const EXPECTED = { label: "Expected", color: "series-2", dash: [4, 3], width: 1.25 };
const PCA = { label: "PCA", color: "series-1", width: 1 };
const AUTOENCODER = { label: "Autoencoder", color: "series-3", width: 1 };

const Legend = ({ lines }) =>
  lines.map(
    ({ label, color, dash }) =>
      html`<span class="key"><${Swatch} color=${color} isDashed=${dash} />${label}</span>`,
  );
export const ReadingLegend = () => html`<${Legend} lines=${[OBSERVED, EXPECTED]} />`;
export const ErrorLegend = () => html`<${Legend} lines=${[PCA, AUTOENCODER]} />`;

/** Linear near zero and logarithmic above, so that the threshold stays readable beside a peak of thousands. */
const SCORE_SCALE = { distr: 4, asinh: 0.5, range: (_, __, high) => [0, Math.max(1.4, (high ?? 0) * 1.25)] };
const SCORE_AXIS = {
  splits: scoreTicks,
  filter: (_, ticks) => ticks,
  values: (_, ticks) => ticks.map(label),
};
const label = (tick) => format.number(tick);

function scoreTicks(plot, _, __, high) {
  const powers = Array.from({ length: Math.ceil(Math.log10(high)) + 1 }, (_, power) => 10 ** power);
  const candidates = [...powers, 0, ...powers.map((each) => 3 * each), 0.5, 2].filter((tick) => tick <= high);
  const isApart = (a, b) => Math.abs(plot.valToPos(a, "y") - plot.valToPos(b, "y")) >= 22;
  const ticks = [];
  for (const tick of candidates) if (ticks.every((other) => isApart(tick, other))) ticks.push(tick);
  return ticks.sort((a, b) => a - b);
}

export function ScoreChart({ page, ...rest }) {
  const describe = (place) => [
    page.reason?.[place]
      ? ["No score", format.words(page.reason[place])]
      : ["Score", format.score(page.score[place]), "series-1"],
  ];
  return html`<${Plot} label="Score against its threshold" page=${page} describe=${describe}
    lines=${[{ color: "series-1", values: page.score, fill: true }]} yScale=${SCORE_SCALE} yAxis=${SCORE_AXIS}
    paint=${drawThreshold} ...${rest} />`;
}

function drawThreshold(plot) {
  const { ctx, bbox } = plot;
  const [y, ratio] = [Math.round(plot.valToPos(THRESHOLD, "y", true)) + 0.5, devicePixelRatio];
  ctx.strokeStyle = ctx.fillStyle = color("bad");
  ctx.lineWidth = ratio;
  ctx.setLineDash([5 * ratio, 4 * ratio]);
  ctx.beginPath();
  ctx.moveTo(bbox.left, y);
  ctx.lineTo(bbox.left + bbox.width, y);
  ctx.stroke();
  Object.assign(ctx, {
    font: `${11 * ratio}px Inter, sans-serif`,
    textAlign: "left",
    textBaseline: "bottom",
    strokeStyle: color("panel"), // a halo, for where the scores cross the words
    lineWidth: 4 * ratio,
    lineJoin: "round",
  });
  ctx.setLineDash([]);
  const words = ["Alert threshold", bbox.left + 6 * ratio, y - 3 * ratio];
  ctx.strokeText(...words);
  ctx.fillText(...words);
}

export function ReadingChart({ feature: { name, page, observed, expected }, ...rest }) {
  const lines = [
    { ...EXPECTED, values: expected },
    { ...OBSERVED, values: observed },
  ];
  const describe = (place) => {
    const texts = format.distinct([observed[place], expected[place]], 1);
    return [OBSERVED, EXPECTED].map((line, which) => [line.label, texts[which], line.color]);
  };
  return html`<${Plot} label="${name}, observed against expected" page=${page} lines=${lines}
    describe=${describe} ...${rest} />`;
}

export function ErrorChart({ page, ...rest }) {
  const lines = [
    { ...PCA, values: page.pca_error },
    { ...AUTOENCODER, values: page.autoencoder_error },
  ];
  const describe = (place) =>
    lines.map((line) => [line.label, format.number(line.values[place]), line.color]);
  return html`<${Plot} label="Reconstruction error of the PCA and of the autoencoder" page=${page} lines=${lines}
    describe=${describe} yScale=${SCORE_SCALE} yAxis=${SCORE_AXIS} ...${rest} />`;
}
