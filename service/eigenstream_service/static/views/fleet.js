// All streams, the worst first, each with what is wrong with it.
import { Sparkline } from "../charts/sparkline.js";
import { get } from "../lib/api.js";
import * as format from "../lib/format.js";
import { html } from "../lib/html.js";
import { useQuery } from "../lib/query.js";
import { link, linkWith } from "../lib/router.js";
import { Calming, incidentLink, Summary } from "../parts/incident.js";
import { ActiveFilter, Search } from "../parts/inputs.js";
import { Heading, Table } from "../parts/layout.js";
import { Ago, Bar, Labels, Score, StreamState, TONES, waitingRows } from "../parts/marks.js";
import { Empty, Loaded } from "../parts/states.js";
import { Welcome } from "./welcome.js";

const PAGE = 50;

export function Fleet({ params: { search, state, label, cursor } }) {
  const filters = { search, state, label, cursor };
  const query = useQuery(() => get("v1/streams", { ...filters, order: "worst", limit: PAGE }), [filters]);
  const total = Object.values(query.data?.counts ?? {}).reduce((sum, count) => sum + count, 0);
  const isBare = query.data && !total;
  return html`<${Heading} title="Fleet"
    badges=${total > 0 && html`<span class="muted">${format.plural(total, "stream")}</span>`}>
      <${ActiveFilter} name="label" value=${label} />
      ${!isBare && html`<${Search} name="search" value=${search} label="Search names and labels" />`}
    <//>
    <${Loaded} query=${query}>
      ${(page) =>
        isBare
          ? html`<${Welcome} />`
          : html`<${Tiles} counts=${page.counts} chosen=${state} />
              <${Streams} streams=${page.streams} />
              <${Pager} skipped=${Number(cursor) || 0} shown=${page.streams.length} next=${page.next} />`}
    <//>`;
}

function Tiles({ counts, chosen }) {
  const tile = ([state, tone]) =>
    html`<a class="tile ${counts[state] ? tone : "plain"}" aria-current=${state === chosen}
      href=${linkWith({ state: state === chosen ? null : state, cursor: null })}>
      <span>${format.words(state)}</span><b>${format.count(counts[state] ?? 0)}</b>
    </a>`;
  return html`<nav class="tiles" aria-label="Filter by state">${Object.entries(TONES).map(tile)}</nav>`;
}

function Streams({ streams }) {
  if (!streams.length)
    return html`<${Empty} title="No stream matches"><a href=${link([])}>Show all streams</a><//>`;
  const columns = [
    ["State", "state", (stream) => html`<${StreamState} stream=${stream} />`],
    ["Stream", "name", (stream) => html`<${Name} stream=${stream} />`],
    ["What is happening", "what", (stream) => html`<${Trouble} stream=${stream} />`],
    ["Recent scores", "trend", (stream) => html`<${Sparkline} scores=${stream.sparkline} />`],
    ["Score", "figure now", (stream) => html`<${Score} value=${stream.score} />`],
    ["Last seen", "figure when", (stream) => html`<${Ago} time=${stream.last_seen_at} />`],
  ];
  return html`<${Table} name="fleet" columns=${columns} items=${streams} keyOf=${(stream) => stream.name} />`;
}

const Name = ({ stream: { name, labels } }) =>
  html`<div class="line tight">
    <a class="row-link" href=${link(["streams", name])} title=${name}><bdi>${name}</bdi></a>
    <${Labels} labels=${labels} most=${2} />
  </div>`;

function Trouble({ stream }) {
  const { error, incident } = stream;
  if (error) return error;
  if (incident)
    return html`<a class="quiet" href=${incidentLink(incident)}>
      <${Summary} incident=${incident} /><${Calming} incident=${incident} score=${stream.score} />
    </a>`;
  if (waitingRows(stream)) return html`<span class="muted">${waitingRows(stream)}</span>`;
  return (
    stream.state === "warming_up" &&
    html`<span class="line muted">
      <${Bar} share=${stream.warm_up_progress} />${format.percent(stream.warm_up_progress)} warmed up
    </span>`
  );
}

function Pager({ skipped, shown, next }) {
  if (!skipped && !next) return null;
  return html`<nav class="line end" aria-label="Pages">
    ${shown > 0 && html`<span class="muted">${format.count(skipped + 1)} to ${format.count(skipped + shown)}</span>`}
    ${
      skipped > 0 &&
      html`<a class="button" href=${linkWith({ cursor: skipped > PAGE ? skipped - PAGE : null })}>Previous</a>`
    }
    ${next && html`<a class="button" href=${linkWith({ cursor: next })}>Next</a>`}
  </nav>`;
}
