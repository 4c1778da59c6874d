// One incident: what is wrong, the evidence, and the verdict. It needs none of the stream's history.
import { useState } from "preact/hooks";
import { axisOf } from "../charts/axis.js";
import { ReadingChart, ReadingLegend, ScoreChart } from "../charts/lines.js";
import { get, incidentPath, now, send } from "../lib/api.js";
import * as format from "../lib/format.js";
import { featuresOf } from "../lib/history.js";
import { html } from "../lib/html.js";
import { useQuery } from "../lib/query.js";
import { link } from "../lib/router.js";
import { Action } from "../parts/action.js";
import { Direction, IncidentState, lengthOf, readingsOf, spanOf, VERDICTS } from "../parts/incident.js";
import { Facts, Heading, Panel, Table } from "../parts/layout.js";
import { Bar, Labels, Score } from "../parts/marks.js";
import { Loaded, Notice } from "../parts/states.js";

const LEAST_CONTEXT_ROWS = 150;
const FIRST_CAUSES = 5;
const MINOR_SHARE = 0.05;
const RESOLUTIONS = {
  recovered: "Back to normal",
  verdict: "Declared the new normal",
  accepted: "Lasted until it was adopted as normal",
  reset: "The model was replaced",
  left: "The stream left",
  settings: "The settings changed",
  deleted: "The stream was deleted",
};

export function Incident({ name: id }) {
  const path = incidentPath(id);
  const query = useQuery(() => Promise.all([get(path), get(`${path}/evidence`)]), [id]);
  return html`<${Loaded} query=${query}>
    ${([incident, evidence]) => html`<${Top} incident=${incident} />
      <${Overview} incident=${incident} />
      <${Evidence} incident=${incident} evidence=${evidence} />`}
  <//>`;
}

function titleOf({ kind, state, causes: [cause] }) {
  if (kind === "silence") return "Rows stopped arriving";
  if (!cause) return format.words(kind);
  const { feature, observed, expected } = cause;
  const is = state === "open" ? "is" : "was";
  if (observed == null || observed === expected) return `${feature} ${is} not behaving as usual`;
  if (kind === "drift") return `${feature} drifted ${observed > expected ? "up" : "down"}`;
  return `${feature} ${is} ${observed > expected ? "higher" : "lower"} than expected`;
}

/** The stream's view, with as much history before the incident as it has lasted. */
function historyLink({ stream, state, first_row, last_row, causes }, feature = causes[0]?.feature) {
  const margin = Math.max(LEAST_CONTEXT_ROWS, last_row - first_row);
  const to = state === "open" ? undefined : last_row + margin;
  return link(["streams", stream], { from: Math.max(0, first_row - margin), to, feature });
}

function Top({ incident }) {
  const above = html`<a href=${link(["incidents"])}>Incidents</a>
    <a href=${link(["streams", incident.stream])}><bdi>${incident.stream}</bdi></a>
    <${Labels} labels=${incident.labels} most=${6} />`;
  return html`<${Heading} title=${titleOf(incident)} above=${above}
    badges=${html`<${IncidentState} incident=${incident} />`}>
    <a class="button" href=${historyLink(incident)}>Show in the stream</a>
  <//>`;
}

function Overview({ incident }) {
  const { kind, first_row, last_row, resolution } = incident;
  const isSilence = kind === "silence";
  const facts = [
    [isSilence ? "Last row arrived" : "Started", format.zonedDateTime(incident.started_at)],
    ["Length", lengthOf(incident, now())],
    !isSilence && ["Peak score", html`<${Score} value=${incident.peak_score} />`],
    !isSilence && ["Rows", `${format.count(first_row)} to ${format.count(last_row)}`],
    resolution && ["Ended", RESOLUTIONS[resolution] ?? format.words(resolution)],
  ];
  return html`<section class="panel line spread" aria-label="Overview">
    <${Facts} facts=${facts} />
    <${Verdict} incident=${incident} />
  </section>`;
}

function Verdict({ incident: { id, kind, state, verdict } }) {
  const isOpen = state === "open";
  const effects =
    kind === "silence"
      ? { fault: "It stays open until rows arrive.", normal: "This resolves the incident." }
      : {
          fault: "It stays open until the readings return, and is not learned.",
          normal: "This resolves the incident and learns these readings, so that they raise no alert again.",
        };
  const button = ([name, label]) =>
    html`<${Action} label=${label} aria-pressed=${verdict === name}
      title=${isOpen ? effects[name] : "For the record only"}
      work=${() => send("POST", `${incidentPath(id)}/verdict`, { verdict: name })}
      question=${isOpen && name === "normal" && effects.normal}
      done=${isOpen && name === "fault" ? `Marked. ${effects.fault}` : `Marked: ${label.toLowerCase()}.`} />`;
  return html`<div class="line" role="group" aria-label="Verdict">
    <span class="muted">Verdict</span>${Object.entries(VERDICTS).map(button)}
  </div>`;
}

function Evidence({ incident, evidence }) {
  if (incident.kind === "silence") {
    return (
      incident.state === "open" &&
      html`<${Notice} tone="warn">
        Check the sender and its link to this service. The incident ends when a row arrives.
      <//>`
    );
  }
  const causes = html`<${Causes} incident=${incident} />`;
  if (!evidence.row.length) return causes;
  const shared = { axis: axisOf(evidence), spans: [spanOf(incident)] };
  const charts = chartsOf(incident, evidence).map(
    (feature) => html`<${Panel} key=${feature.name} title=${feature.name} tools=${html`<${ReadingLegend} />`}>
      <${ReadingChart} feature=${feature} height=${210} ...${shared} />
    <//>`,
  );
  const hint = evidence.row.at(-1) < incident.last_row ? "Around the start of the incident" : undefined;
  return html`<div class="pair">
    ${charts[0]} ${causes}
    <${Panel} title="Score" hint=${hint}><${ScoreChart} page=${evidence} height=${210} ...${shared} /><//>
    ${charts.slice(1)}
  </div>`;
}

/** In the order of the causes, which may have changed since the evidence was taken. */
function chartsOf({ causes }, evidence) {
  const rank = ({ name }) => [...causes.map((cause) => cause.feature), name].indexOf(name);
  return featuresOf(evidence).sort((a, b) => rank(a) - rank(b));
}

function Causes({ incident }) {
  const [showsAll, setShowsAll] = useState(false);
  const { causes } = incident;
  const columns = [
    [
      "Feature",
      "name",
      ({ feature }) =>
        html`<a class="row-link" href=${historyLink(incident, feature)} title=${feature} aria-label=${feature}>
          <bdi>${format.shortName(feature)}</bdi>
        </a>`,
    ],
    [
      "Share",
      "share",
      ({ share }) =>
        html`<span class="line tight"><${Bar} share=${share} tone="bad" />${format.percent(share)}</span>`,
    ],
    [
      "Observed",
      "figure",
      (cause) =>
        cause.share < MINOR_SHARE && cause !== causes[0]
          ? readingsOf(cause)[0]
          : html`<span class="reading"><${Direction} cause=${cause} />${readingsOf(cause)[0]}</span>`,
    ],
    ["Expected", "figure", (cause) => readingsOf(cause)[1]],
  ];
  const toggle = html`<button type="button" onClick=${() => setShowsAll(!showsAll)}>
    ${showsAll ? "Show fewer" : `Show all ${causes.length}`}
  </button>`;
  return html`<${Panel} title="Causes" hint="Each at its worst reading" tools=${causes.length > FIRST_CAUSES && toggle}>
    <${Table} name="causes" columns=${columns} items=${showsAll ? causes : causes.slice(0, FIRST_CAUSES)}
      keyOf=${(cause) => cause.feature} />
  <//>`;
}
