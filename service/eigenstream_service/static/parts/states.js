// What stands in for data that is not there.
import { html } from "../lib/html.js";

export const Empty = ({ title, children }) =>
  html`<div class="empty"><h2>${title}</h2>${children && html`<p>${children}</p>`}</div>`;

export const Notice = ({ tone = "info", children }) =>
  html`<div class="notice ${tone}" role=${tone === "bad" ? "alert" : "status"}>${children}</div>`;

/** Shows `children(data)` once a query has data. Through an outage the data stays, under the page's banner. */
export function Loaded({ query: { data, error, isStale }, children }) {
  if (error && (!data || error.status === 404 || error.status === 403))
    return html`<${Failure} error=${error} />`;
  if (!data) return html`<div class="empty loading" role="status">Loading…</div>`;
  return html`<div class="stack" aria-busy=${isStale}>
    ${error && !error.isOutage && html`<${Notice} tone="bad">This could not be refreshed. ${error.message}<//>`}
    ${children(data)}
  </div>`;
}

export function Failure({ error }) {
  const titles = { 403: "Not allowed", 404: "Not found" };
  const title = error.isOutage
    ? "Waiting for the service"
    : (titles[error.status] ?? "This could not be shown");
  return html`<div role="alert"><${Empty} title=${title}>${error.message}<//></div>`;
}
