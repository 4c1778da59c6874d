// How an incident is put into words, wherever it shows.
import * as format from "../lib/format.js";
import { html } from "../lib/html.js";
import { link } from "../lib/router.js";
import { Icon } from "./icon.js";
import { Ago, Badge } from "./marks.js";

const MAIN_SHARE = 0.15;
export const VERDICTS = { fault: "Real fault", normal: "New normal" };

export const incidentLink = (incident) => link(["incidents", incident.id]);
export const toneOf = ({ state, kind }) => (state !== "open" ? "plain" : kind === "anomaly" ? "bad" : "warn");
export const readingsOf = (cause) => format.distinct([cause.observed, cause.expected], 1);

export const IncidentState = ({ incident }) =>
  html`<${Badge} tone=${toneOf(incident)}>${format.words(incident.state)}<//>`;

export const Direction = ({ cause: { observed, expected } }) =>
  observed != null && observed !== expected && html`<${Icon} name=${observed > expected ? "up" : "down"} />`;

/** One line: the first cause with its readings, and how many more weigh in. */
export function Summary({ incident: { kind, causes, started_at, state = "open" } }) {
  if (kind === "silence" && state === "open") return html`Last row arrived <${Ago} time=${started_at} />`;
  if (kind === "silence") return "Rows stopped arriving";
  if (!causes.length) return "No feature stands out";
  const [cause, ...rest] = causes;
  const [observed, expected] = readingsOf(cause);
  const others = rest.filter((each) => each.share >= MAIN_SHARE).map((each) => each.feature);
  return html`<span class="summary">
    ${kind === "drift" && "Drift: "}<b><bdi>${cause.feature}</bdi></b>${" "}
    <span class="reading"><${Direction} cause=${cause} />${observed}</span>${" "}
    <span class="muted">expected ${expected}</span>
    ${others.length > 0 && html` <span class="label" title="Also ${others.join(", ")}">+${others.length}</span>`}
  </span>`;
}

/** An incident ends only after a calm stretch, during which its stream would seem anomalous for no reason. */
export const Calming = ({ incident: { kind }, score }) =>
  kind === "anomaly" &&
  score != null &&
  score < 1 &&
  html` <span class="label" title="The score is back under the threshold. The incident ends if it stays there.">
    Calmer now
  </span>`;

export function lengthOf(
  { kind, state, started_at, last_anomalous_at, resolved_at, first_row, last_row },
  now,
) {
  if (kind === "silence") return format.duration((state === "open" ? now : resolved_at) - started_at);
  const seconds = last_anomalous_at - started_at;
  return seconds >= 1 ? format.duration(seconds) : format.plural(last_row - first_row + 1, "row");
}

/** The rows to shade in a chart. */
export const spanOf = ({ kind, first_row, last_row }) =>
  kind === "silence"
    ? { from: last_row, to: last_row + 1, color: "warn" }
    : { from: first_row, to: last_row, color: kind === "drift" ? "warn" : "bad" };
