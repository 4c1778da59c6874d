// Small marks that stand for a value.
import { now } from "../lib/api.js";
import * as format from "../lib/format.js";
import { html, percentStyle } from "../lib/html.js";
import { link } from "../lib/router.js";

export const TONES = { anomalous: "bad", silent: "warn", warming_up: "info", normal: "good" };

export const Badge = ({ tone, children }) => html`<span class="badge ${tone}">${children}</span>`;

export const StreamState = ({ stream }) =>
  stream.error
    ? html`<${Badge} tone="bad">Held<//>`
    : html`<${Badge} tone=${TONES[stream.state]}>${format.words(stream.state)}<//>`;

/** A queue is worth a word when it is long, or when nothing has been taken from it for a while. */
export function waitingRows({ rows_accepted, rows_scored, last_seen_at, created_at }) {
  const waiting = rows_accepted - rows_scored;
  const isNotable = waiting >= 1000 || (waiting > 0 && now() - (last_seen_at ?? created_at) > 30);
  return isNotable && `${format.plural(waiting, "row")} waiting to be scored`;
}

export const Score = ({ value }) =>
  html`<span class=${value >= 1 ? "score over" : "score"}>${format.score(value)}</span>`;

export const Bar = ({ share, tone = "info" }) =>
  html`<span class="bar ${tone}" aria-hidden="true"><i style=${{ width: percentStyle(share) }} /></span>`;

export const Ago = ({ time }) =>
  time == null ? "never" : html`<span title=${format.zonedDateTime(time)}>${format.ago(now() - time)}</span>`;

/** Each links to the streams that have it. The mark of a simulated stream is never among those left out. */
export function Labels({ labels, most = Infinity }) {
  const all = Object.entries(labels).map(([name, value]) => `${name}=${value}`);
  const others = all.filter((label) => label !== "simulated=true");
  const chip = (label, text, kind) =>
    html`<a class="label ${kind}" href=${link([], { label })} title=${label}><bdi>${text}</bdi></a>`;
  return html`${others.length < all.length && chip("simulated=true", "Simulated", "simulated")}
    ${others.slice(0, most).map((label) => chip(label, label, ""))}
    ${others.length > most && html`<span class="label" title=${others.join("\n")}>+${others.length - most}</span>`}`;
}

/** A description from the API's schema, in which backticks mark code. */
export const Prose = ({ text = "" }) =>
  text.split("`").map((part, place) => (place % 2 ? html`<code>${part}</code>` : part));
