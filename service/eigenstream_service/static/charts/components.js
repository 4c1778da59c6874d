// A PCA as tables: how much each component explains, and what it is made of.
import * as format from "../lib/format.js";
import { html, percentStyle } from "../lib/html.js";

const MOST_COMPONENTS = 12;
const MOST_FEATURES = 60;

/** Each bar is {name, share of the full height, text, title, href, isCurrent}. */
export const Columns = ({ bars, label }) =>
  html`<ol class="columns" aria-label=${label}>
    ${bars.map(({ name, share, text, title, href, isCurrent }) => {
      const tag = href ? "a" : "div";
      return html`<li><${tag} href=${href} title=${title} aria-label=${href && title} aria-current=${isCurrent}>
        <span class="column"><b>${text}</b><i style=${{ height: percentStyle(0.88 * share) }} /></span>
        <span>${name}</span>
      <//></li>`;
    })}
  </ol>`;

export function Variance({ ratios }) {
  let sum = 0;
  const bars = ratios.slice(0, MOST_COMPONENTS).map((ratio, place) => ({
    name: `PC${place + 1}`,
    share: ratio / (ratios[0] || 1),
    text: format.percent(ratio),
    title: `${format.percent((sum += ratio))} with those before it`,
  }));
  return html`<${Columns} bars=${bars} label="Share of the variance, by component" />`;
}

/** Features are grouped by the component that they weigh most in. `texts` may put other numbers in the cells. */
export function Loadings({ features, components, texts }) {
  const shown = components.slice(0, MOST_COMPONENTS);
  const rows = features
    .map((name, column) => {
      const weights = shown.map((component) => Math.abs(component[column]));
      const weight = Math.max(...weights);
      return { name, column, weight, home: weight < 0.01 ? shown.length : weights.indexOf(weight) };
    })
    .sort((a, b) => b.weight - a.weight)
    .slice(0, MOST_FEATURES);
  const largest = rows[0]?.weight || 1;
  const cell = (column) => (component, place) => {
    const value = component[column];
    const tint = `var(--${value < 0 ? "series-2" : "series-1"}) ${percentStyle((0.55 * Math.abs(value)) / largest)}`;
    return html`<td style=${{ background: `color-mix(in srgb, ${tint}, transparent)` }}>
      ${texts?.[place][column] ?? (Math.abs(value) < 0.005 ? "·" : value.toFixed(2))}
    </td>`;
  };
  return html`<div class="scroller" tabindex="0">
      <table class="loadings">
        <thead>
          <tr><th scope="col">Feature</th>${shown.map((_, place) => html`<th scope="col">PC${place + 1}</th>`)}</tr>
        </thead>
        <tbody>
          ${rows
            .sort((a, b) => a.home - b.home)
            .map(
              ({ name, column }) =>
                html`<tr>
                  <th scope="row" title=${name} aria-label=${name}><bdi>${format.shortName(name)}</bdi></th>
                  ${shown.map(cell(column))}
                </tr>`,
            )}
        </tbody>
      </table>
    </div>
    ${
      shown.length < components.length &&
      html`<p class="hint">The first ${shown.length} of ${components.length} components.</p>`
    }
    ${
      rows.length < features.length &&
      html`<p class="hint">The ${rows.length} of ${format.count(features.length)} features that weigh most.</p>`
    }`;
}
