// The one tooltip that all charts share.
import { render } from "preact";
import { html } from "../lib/html.js";

const OFFSET = 14;
const box = Object.assign(document.createElement("div"), {
  className: "tooltip",
  hidden: true,
  role: "status",
});
document.body.append(box);
let owner;

export const Swatch = ({ color, isDashed }) =>
  html`<i class=${isDashed ? "swatch dashed" : "swatch"} style=${{ color: `var(--${color})` }} />`;

/** Each line is [label, text, color]. */
export function showTooltip(chart, x, y, title, lines) {
  owner = chart;
  const line = ([label, text, color]) =>
    html`<div>${color && html`<${Swatch} color=${color} />`}<bdi>${label}</bdi><b>${text}</b></div>`;
  render(html`<header><bdi>${title}</bdi></header>${lines.map(line)}`, box);
  box.hidden = false;
  const { width, height } = box.getBoundingClientRect();
  const left = x + OFFSET + width < document.documentElement.clientWidth ? x + OFFSET : x - OFFSET - width;
  box.style.translate = `${Math.max(0, left)}px ${Math.min(y + OFFSET, innerHeight - height)}px`;
}

export function hideTooltip(chart = owner) {
  if (chart === owner) box.hidden = true;
}

addEventListener("scroll", () => hideTooltip(), { passive: true });
