// Each feature's error over time, with the features' names as buttons beside it.
import * as format from "../lib/format.js";
import { html } from "../lib/html.js";
import { color } from "../lib/theme.js";
import { longestStep } from "./axis.js";
import { Plot } from "./plot.js";

const BAND = 22;
const SHADES = 24;
// A fixed scale, so that a colour means the same everywhere and a calm range looks calm.
const [USUAL_ERROR, HIGH_ERROR] = [0.35, 3];
const MARGINS = { top: 8, time: 38, rows: 26 };

export function HeatMap({ features, chosen, onChoose, ...rest }) {
  const [{ page }] = features;
  const height = features.length * BAND + MARGINS.top + (rest.axis.isTime ? MARGINS.time : MARGINS.rows);
  const pointedAt = (plot) => features[Math.min(Math.floor(plot.cursor.top / BAND), features.length - 1)];
  const describe = (place, plot) => {
    const { name, observed, expected, errors } = pointedAt(plot);
    const texts = format.distinct([observed[place], expected[place]], 1);
    return [
      [name, ""],
      ["Observed", texts[0]],
      ["Expected", texts[1]],
      ["Error", format.number(errors[place])],
    ];
  };
  return html`<div class="beside heat-map">
    <${Plot} label="Each feature's error over time" page=${page} height=${height} describe=${describe}
      lines=${[{ color: "bad", values: page.row.map(() => null) }]} yAxis=${{ splits: () => [] }}
      paint=${(plot) => paint(plot, features)} onPick=${(plot) => onChoose(pointedAt(plot)?.name)} ...${rest} />
    <div class="bands">
      ${features.map(
        ({ name }) => html`<button type="button" key=${name} title=${name} aria-pressed=${name === chosen}
          aria-label=${name} onClick=${() => onChoose(name)}>
          <bdi>${format.shortName(name)}</bdi>
        </button>`,
      )}
    </div>
  </div>`;
}

function paint(plot, features) {
  const { ctx, bbox } = plot;
  const cells = cellsOf(plot);
  const shades = Array.from({ length: SHADES + 1 }, (_, step) => shadeOf(step / SHADES));
  const band = bbox.height / features.length;
  ctx.clearRect(bbox.left, bbox.top, bbox.width, bbox.height);
  features.forEach(({ observed, errors }, place) => {
    const top = Math.round(bbox.top + place * band);
    cells.forEach(([left, right], column) => {
      if (observed[column] == null) return;
      ctx.fillStyle = shades[Math.round(SHADES * heatOf(errors[column]))];
      ctx.fillRect(left, top, right - left, Math.round(band - 2 * devicePixelRatio));
    });
  });
}

/** Each cell reaches halfway to its neighbours, but not into a pause. */
function cellsOf(plot) {
  const [xs] = plot.data;
  const longest = longestStep(xs);
  const pixel = (x) => Math.round(plot.valToPos(x, "x", true));
  const edge = (x, other = x) => pixel(Math.abs(other - x) > longest ? x : (x + other) / 2);
  return xs.map((x, place) => {
    const left = edge(x, xs[place - 1]);
    return [left, Math.max(edge(x, xs[place + 1]), left + 1)];
  });
}

const heatOf = (error) => Math.min(Math.max((error - USUAL_ERROR) / (HIGH_ERROR - USUAL_ERROR), 0), 1);

function shadeOf(heat) {
  const [from, to, share] = heat < 0.5 ? ["heat-0", "heat-1", 2 * heat] : ["heat-1", "heat-2", 2 * heat - 1];
  return `color-mix(in oklab, ${color(to)} ${100 * share}%, ${color(from)})`;
}
