// A uPlot chart as a component, with a shared cursor, a tooltip, zoom by dragging, and arrow keys.
import { useLayoutEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { html } from "../lib/html.js";
import { useSignal } from "../lib/signal.js";
import { theme } from "../lib/theme.js";
import { describeRow } from "./axis.js";
import { plotOptions } from "./options.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/**
 * Draws `lines` ({label, color, values, dash, fill}) for the rows of `page` along `axis`. Optional:
 * `spans` ({from, to, color}, in rows) to shade, `yScale` and `yAxis` for uPlot, `paint(plot)` to draw more,
 * `describe(place, plot)` for the tooltip's [label, text, color] lines, `onZoom(from, to)` and `onPick(plot)`.
 */
export function Plot(props) {
  const { axis, page, lines, height, label, spans } = props;
  const [box, plot, latest] = [useRef(), useRef(), useRef()];
  latest.current = props;
  const shape = [useSignal(theme), axis.isTime, height, lines.length];

  useLayoutEffect(() => {
    const element = box.current;
    const options = plotOptions(() => latest.current, element.clientWidth, tell);
    const made = (plot.current = new uPlot(options, [[], ...lines.map(() => [])], element));
    made.over.addEventListener("click", () => latest.current.onPick?.(made));
    const observer = new ResizeObserver(() => {
      if (element.clientWidth && element.clientWidth !== made.width)
        made.setSize({ width: element.clientWidth, height });
    });
    observer.observe(element);
    return () => (observer.disconnect(), hideTooltip(made), made.destroy());
  }, shape);

  useLayoutEffect(() => {
    plot.current.setData([axis.xsOf(page), ...lines.map((line) => line.values)]);
  }, [...shape, page, label, JSON.stringify(spans)]);

  function tell(made) {
    const { idx: place, left, top } = made.cursor;
    const isPointedAt = made.over.matches(":hover") || box.current?.matches(":focus-visible");
    const { page, describe } = latest.current;
    if (place == null || left < 0 || !isPointedAt || place >= page.row.length) return hideTooltip(made);
    const { x, y } = made.over.getBoundingClientRect();
    showTooltip(made, x + left, y + top, describeRow(page, place), describe(place, made));
  }

  return html`<div ref=${box} class="plot" style=${{ height: `${height}px` }} tabindex="0" role="img"
    aria-label=${label} onKeyDown=${(event) => moveCursor(plot.current, event)}
    onBlur=${() => plot.current.setCursor({ left: -10, top: -10 }, true, true)} />`;
}

function moveCursor(plot, event) {
  const [xs] = plot.data;
  const stride = event.shiftKey ? Math.ceil(xs.length / 20) : 1;
  const step = { ArrowLeft: -stride, ArrowRight: stride, Home: -xs.length, End: xs.length }[event.key];
  if (!step || event.altKey) return;
  event.preventDefault();
  const place = Math.min(Math.max((plot.cursor.idx ?? xs.length) + step, 0), xs.length - 1);
  plot.setCursor({ left: plot.valToPos(xs[place], "x"), top: 8 }, true, true);
}
