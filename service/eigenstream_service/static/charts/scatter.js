// A map of points in two dimensions.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import * as format from "../lib/format.js";
import { html } from "../lib/html.js";
import { go } from "../lib/router.js";
import { hideTooltip, showTooltip, Swatch } from "./tooltip.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [62, 14, 10, 44];
const REACH = 24;

/**
 * Each point is {x, y, kind, href, name}, and a name is written beside it. `kinds` maps a kind to its
 * {label, color, radius}; later ones are drawn on top. `describe(point)` gives the tooltip's [title, lines].
 */
export function Scatter({ points, kinds, titles, describe, label, height = 360 }) {
  const box = useRef();
  const width = useWidth(box);
  const x = scaleOf(
    points.map((point) => point.x),
    LEFT,
    width - RIGHT,
  );
  const y = scaleOf(
    points.map((point) => point.y),
    height - BOTTOM,
    TOP,
  );
  const placed = points.map((point) => ({ ...point, left: x.place(point.x), top: y.place(point.y) }));

  const onPointerMove = (event) => {
    const point = nearest(placed, event);
    event.currentTarget.style.cursor = point ? "pointer" : "";
    if (point) showTooltip(box, event.clientX, event.clientY, ...describe(point));
    else hideTooltip(box);
  };
  const onClick = (event) => {
    const point = nearest(placed, event);
    if (point) go(point.href);
  };
  return html`<div ref=${box} class="scatter">
    <svg width=${width} height=${height} role="img" aria-label=${label} onPointerMove=${onPointerMove}
      onPointerLeave=${() => hideTooltip(box)} onClick=${onClick}>
      <${Grid} x=${x} y=${y} width=${width} height=${height} titles=${titles} />
      ${Object.entries(kinds).map(
        ([kind, style]) =>
          html`<${Dots} ...${style} kind=${kind} points=${placed.filter((each) => each.kind === kind)} />`,
      )}
      ${named(placed).map(
        ({ name, left, top }) => html`<text class="name" x=${left + (left > width / 2 ? -9 : 9)} y=${top + 4}
          text-anchor=${left > width / 2 ? "end" : "start"}>${name}</text>`,
      )}
    </svg>
    <div class="line keys">
      ${Object.values(kinds).map(
        ({ label, color }) => html`<span class="key"><${Swatch} color=${color} />${label}</span>`,
      )}
    </div>
  </div>`;
}

function useWidth(box) {
  const [width, setWidth] = useState(600);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([{ contentRect }]) => setWidth(contentRect.width));
    setWidth(box.current.clientWidth);
    observer.observe(box.current);
    return () => (observer.disconnect(), hideTooltip(box));
  }, []);
  return width;
}

/** One path for all, as thousands of elements would be slow to keep up to date. */
const Dots = ({ points, kind, color, radius }) =>
  html`<path class="dots" data-kind=${kind} stroke-width=${2 * radius} style=${{ stroke: `var(--${color})` }}
    d=${points.map(({ left, top }) => `M${left.toFixed(1)} ${top.toFixed(1)}h0`).join("")} />`;

function Grid({ x, y, width, height, titles }) {
  const bottom = height - BOTTOM;
  return html`<g class="rules">
    ${x.ticks.map(
      ([at, text]) =>
        html`<path d="M${at} ${TOP}V${bottom}" /><text x=${at} y=${bottom + 16} text-anchor="middle">${text}</text>`,
    )}
    ${y.ticks.map(
      ([at, text]) =>
        html`<path d="M${LEFT} ${at}H${width - RIGHT}" />
          <text x=${LEFT - 8} y=${at + 4} text-anchor="end">${text}</text>`,
    )}
    <text x=${(LEFT + width) / 2} y=${height - 6} text-anchor="middle">${titles[0]}</text>
    <text transform="translate(12 ${bottom / 2}) rotate(-90)" text-anchor="middle">${titles[1]}</text>
  </g>`;
}

function scaleOf(values, start, end) {
  const [low, high] = values.length
    ? uPlot.rangeNum(Math.min(...values), Math.max(...values), 0.06, false)
    : [0, 1];
  const place = (value) => start + ((value - low) / (high - low)) * (end - start);
  const rough = (high - low) / Math.max(2, Math.abs(end - start) / 70);
  const step = [1, 2, 5, 10]
    .map((each) => each * 10 ** Math.floor(Math.log10(rough)))
    .find((each) => each >= rough);
  const first = Math.ceil(low / step);
  const ticks = Array.from(
    { length: Math.floor(high / step) - first + 1 },
    (_, count) => (first + count) * step,
  );
  const texts = format.distinct(ticks);
  return { place, ticks: ticks.map((tick, count) => [Math.round(place(tick)) + 0.5, texts[count]]) };
}

function nearest(placed, { clientX, clientY, currentTarget }) {
  const { x, y } = currentTarget.getBoundingClientRect();
  const distance = ({ left, top }) => Math.hypot(x + left - clientX, y + top - clientY);
  return placed.filter((point) => distance(point) < REACH).sort((a, b) => distance(a) - distance(b))[0];
}

/** The points with a name, but for those whose name would cover an earlier one. */
function named(placed) {
  const shown = [];
  const isClear = (a, b) => Math.abs(a.top - b.top) > 14 || Math.abs(a.left - b.left) > 130;
  for (const point of placed)
    if (point.name && shown.every((other) => isClear(point, other))) shown.push(point);
  return shown;
}
