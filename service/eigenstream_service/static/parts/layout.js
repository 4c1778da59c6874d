// The frames that views are built from.
import { useEffect } from "preact/hooks";
import { html } from "../lib/html.js";
import { signal } from "../lib/signal.js";

export const pageTitle = signal("");

export function Heading({ title, above, badges, children }) {
  useEffect(() => pageTitle.set(title), [title]);
  return html`<header class="heading">
    ${above && html`<nav class="crumbs" aria-label="Breadcrumb">${above}</nav>`}
    <div class="line"><h1><bdi>${title}</bdi></h1>${badges}<div class="line end">${children}</div></div>
  </header>`;
}

export const Panel = ({ title, hint, tools, children }) =>
  html`<section class="panel" aria-label=${title}>
    <header>
      <h2><bdi>${title}</bdi></h2>
      ${hint && html`<span class="hint">${hint}</span>`} ${tools && html`<div class="line end">${tools}</div>`}
    </header>
    ${children}
  </section>`;

/** Pairs of a name and a value. A pair that is falsy is left out. */
export const Facts = ({ facts }) =>
  html`<dl class="facts">
    ${facts.filter(Boolean).map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}
  </dl>`;

/** Links of which one is the present view. Each is [text, href, is current]. */
export const Choices = ({ label, kind = "segments", links }) =>
  html`<nav class=${kind} aria-label=${label}>
    ${links.map(([text, href, isCurrent]) => html`<a href=${href} aria-current=${isCurrent}>${text}</a>`)}
  </nav>`;

/** Each column is [title, class, cell of an item]. A click anywhere on a row follows its `a.row-link`. */
export const Table = ({ name, columns, items, keyOf }) =>
  html`<div class="scroller">
    <table class="list ${name}">
      <thead>
        <tr>${columns.map(([title, kind]) => html`<th scope="col" class=${kind}>${title}</th>`)}</tr>
      </thead>
      <tbody>
        ${items.map(
          (item) => html`<tr key=${keyOf(item)} onClick=${followRow}>
            ${columns.map(([, kind, cell]) => html`<td class=${kind}>${cell(item)}</td>`)}
          </tr>`,
        )}
      </tbody>
    </table>
  </div>`;

function followRow({ target, currentTarget }) {
  if (!target.closest("a, button") && getSelection().isCollapsed)
    currentTarget.querySelector(".row-link")?.click();
}
