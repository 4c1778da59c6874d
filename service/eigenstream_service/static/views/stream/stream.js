// A stream's heading and tabs.
import { get, streamPath } from "../../lib/api.js";
import * as format from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { useQuery } from "../../lib/query.js";
import { link } from "../../lib/router.js";
import { Choices, Heading } from "../../parts/layout.js";
import { Ago, Labels, StreamState, waitingRows } from "../../parts/marks.js";
import { Empty, Loaded, Notice } from "../../parts/states.js";
import { IncidentList } from "../incidents.js";
import { Components } from "./components.js";
import { Overview } from "./overview.js";
import { Settings } from "./settings.js";
import { Snapshots } from "./snapshots.js";

const Incidents = ({ stream, params }) => html`<${IncidentList} stream=${stream.name} params=${params} />`;
const TABS = {
  overview: Overview,
  components: Components,
  incidents: Incidents,
  snapshots: Snapshots,
  settings: Settings,
};

const SOURCES = { json: "JSON", otlp: "OTLP" };

export function Stream({ name, tab = "overview", params }) {
  const query = useQuery(() => get(streamPath(name)), [name]);
  const href = (each) => link(each === "overview" ? ["streams", name] : ["streams", name, each]);
  const tabs = Object.keys(TABS).map((each) => [format.words(each), href(each), each === tab]);
  return html`<${Loaded} query=${query}>
    ${(stream) => html`<${Top} stream=${stream} />
      <${Choices} label="Views of this stream" kind="tabs" links=${tabs} />
      ${stream.error && html`<${Notice} tone="bad"><b>This stream is held.</b> ${stream.error}<//>`}
      ${tab === "overview" && stream.samples && html`<${Samples} ...${stream.samples} />`}
      ${
        Object.hasOwn(TABS, tab)
          ? html`<${TABS[tab]} stream=${stream} params=${params} />`
          : html`<${Empty} title="Not found">A stream has no such view.<//>`
      }`}
  <//>`;
}

/** What became of the samples that a receiver joined into this stream's rows. */
function Samples({ source, used, skipped, examples }) {
  const reasons = Object.entries(skipped);
  const total = reasons.reduce((sum, [, count]) => sum + count, 0);
  const sender = SOURCES[source] ?? format.words(source);
  const summary = `From ${sender}: ${format.plural(used, "sample")} used, ${format.count(total)} skipped`;
  if (!total) return html`<p class="hint">${summary}</p>`;
  return html`<details class="hint">
    <summary>${summary}</summary>
    ${reasons.map(
      ([reason, count]) =>
        html`<p>${format.words(reason)}: ${format.count(count)}. <code>${examples[reason]}</code></p>`,
    )}
  </details>`;
}

function Top({ stream }) {
  const sizes = [
    format.plural(stream.features.length, "feature"),
    format.plural(stream.rows_accepted, "row"),
    waitingRows(stream),
    stream.rows_failed > 0 && `${format.count(stream.rows_failed)} failed`,
  ];
  const badges = html`<${StreamState} stream=${stream} /><${Labels} labels=${stream.labels} most=${6} />`;
  return html`<${Heading} title=${stream.name} badges=${badges}>
    <span class="muted">${sizes.filter(Boolean).join(" · ")} · seen <${Ago} time=${stream.last_seen_at} /></span>
  <//>`;
}
