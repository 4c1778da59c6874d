// Incidents, the newest first: of all streams, or of one.
import { get, now } from "../lib/api.js";
import * as format from "../lib/format.js";
import { html } from "../lib/html.js";
import { useQuery } from "../lib/query.js";
import { link, linkWith } from "../lib/router.js";
import { incidentLink, IncidentState, lengthOf, Summary, VERDICTS } from "../parts/incident.js";
import { ActiveFilter, Search, Select } from "../parts/inputs.js";
import { Choices, Heading, Table } from "../parts/layout.js";
import { Labels, Score } from "../parts/marks.js";
import { Empty, Loaded } from "../parts/states.js";

const PAGE = 50;
const STATES = [
  [undefined, "All"],
  ["open", "Open"],
  ["resolved", "Resolved"],
];
const KINDS = [
  ["", "Any kind"],
  ["anomaly", "Anomaly"],
  ["drift", "Drift"],
  ["silence", "Silence"],
];

export const Incidents = ({ params }) =>
  html`<${Heading} title="Incidents" /><${IncidentList} params=${params} />`;

export function IncidentList({ params, stream }) {
  const { state, kind, cursor, label, search } = params;
  const filters = { state, kind, cursor, ...(stream ? { stream } : narrowed(search, label)) };
  const query = useQuery(() => get("v1/incidents", { ...filters, limit: PAGE }), [filters]);
  const states = STATES.map(([each, text]) => [
    text,
    linkWith({ state: each, cursor: null }),
    each === state,
  ]);
  const isFiltered = Boolean(state || kind || cursor || label || search);
  return html`<div class="line">
      <${Choices} label="State" links=${states} />
      <${Select} name="kind" value=${kind} label="Kind" options=${KINDS} />
      <${ActiveFilter} name="label" value=${label} />
      ${!stream && html`<div class="line end"><${StreamSearch} search=${search} /></div>`}
    </div>
    <${Loaded} query=${query}>
      ${({ incidents, next }) => html`
        ${
          incidents.length
            ? html`<${Table} name="incidents" columns=${columnsOf(!stream)} items=${incidents}
              keyOf=${(each) => each.id} />`
            : html`<${Empty} title=${isFiltered ? "No incident matches" : "No incidents"}>
              ${!isFiltered && "One opens when readings depart from what was learned, or stop arriving."}
            <//>`
        }
        <nav class="line end" aria-label="Pages">
          ${cursor && html`<a class="button" href=${linkWith({ cursor: null })}>Newest</a>`}
          ${next && html`<a class="button" href=${linkWith({ cursor: next })}>Older</a>`}
        </nav>`}
    <//>`;
}

/** The API takes a stream's whole name, so names are offered as one is typed. */
function StreamSearch({ search }) {
  const { data } = useQuery(
    async (previous) => previous ?? get("v1/streams", { search, limit: 10 }),
    [search],
  );
  const names = data?.streams.map((stream) => stream.name) ?? [];
  return html`<${Search} name="search" value=${search} label="A stream's name, or label=value" suggestions=${names} />`;
}

const narrowed = (search, label) =>
  /^[^=]+=/.test(search ?? "") ? { label: [label, search] } : { label, stream: search };

function columnsOf(withStream) {
  const name = ({ stream, labels }) =>
    html`<div class="line tight">
      <a href=${link(["streams", stream])} title=${stream}><bdi>${stream}</bdi></a>
      <${Labels} labels=${labels} most=${2} />
    </div>`;
  const what = (incident) =>
    html`<a class="row-link quiet" href=${incidentLink(incident)}><${Summary} incident=${incident} /></a>
      ${incident.verdict && html` <span class="label">${VERDICTS[incident.verdict]}</span>`}`;
  return [
    ["State", "state", (incident) => html`<${IncidentState} incident=${incident} />`],
    withStream && ["Stream", "name", name],
    ["What happened", "what", what],
    ["Started", "figure trend", (incident) => format.dateTime(incident.started_at)],
    ["Length", "figure when", (incident) => lengthOf(incident, now())],
    ["Peak score", "figure now", (incident) => html`<${Score} value=${incident.peak_score} />`],
  ].filter(Boolean);
}
