import { html } from "../lib/html.js";

const [WIDTH, HEIGHT, POINTS] = [144, 26, 48];

/** Recent scores under a dashed threshold. The part above it is red. */
export function Sparkline({ scores }) {
  if (scores.length < 2) return null;
  const top = Math.asinh(2 * Math.max(1.3, ...scores));
  const yOf = (score) => (HEIGHT - 1 - ((HEIGHT - 2) * Math.asinh(2 * score)) / top).toFixed(1);
  const step = WIDTH / (Math.max(POINTS, scores.length) - 1);
  const xOf = (place) => (WIDTH - (scores.length - 1 - place) * step).toFixed(1);
  const points = scores.map((score, place) => `${xOf(place)},${yOf(score)}`).join(" ");
  return html`<svg class="sparkline" viewBox="0 0 ${WIDTH} ${HEIGHT}" aria-hidden="true">
    <polygon points="${xOf(0)},${HEIGHT} ${points} ${WIDTH},${HEIGHT}" />
    <line x2=${WIDTH} y1=${yOf(1)} y2=${yOf(1)} />
    <polyline points=${points} />
    <svg width=${WIDTH} height=${yOf(1)}><polyline class="over" points=${points} /></svg>
  </svg>`;
}
