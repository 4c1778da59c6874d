// A stream over time: its score, which features carry the error, and their readings.
import { useMemo } from "preact/hooks";
import { axisOf } from "../../charts/axis.js";
import { HeatMap } from "../../charts/heat-map.js";
import { ErrorChart, ErrorLegend, ReadingChart, ReadingLegend, ScoreChart } from "../../charts/lines.js";
import { get, now } from "../../lib/api.js";
import * as format from "../../lib/format.js";
import { loadHistory, rankFeatures } from "../../lib/history.js";
import { html } from "../../lib/html.js";
import { useQuery } from "../../lib/query.js";
import { setParams } from "../../lib/router.js";
import { incidentLink, lengthOf, spanOf, Summary, toneOf } from "../../parts/incident.js";
import { Select } from "../../parts/inputs.js";
import { Facts, Panel } from "../../parts/layout.js";
import { Bar, Score } from "../../parts/marks.js";
import { Empty, Loaded, Notice } from "../../parts/states.js";
import { RangeBar, rangeOf, zoomTo } from "./range.js";

const MOST_SHADED = 500;

export function Overview({ stream, params }) {
  const { name } = stream;
  const wanted = { ...rangeOf(params), feature: params.feature };
  const query = useQuery((previous) => loadHistory(name, wanted, previous), [name, wanted]);
  const { incidents = [] } = useQuery(() => get("v1/incidents", { stream: name, limit: MOST_SHADED }), [name]).data ?? {};
  const open = incidents.filter((incident) => incident.state === "open");
  if (!stream.rows_accepted) return html`<${Empty} title="No rows yet">This stream has settings, and is waiting for its first row.<//>`;
  return html`${open.map((incident) => html`<${Alarm} key=${incident.id} incident=${incident} />`)}
    ${stream.state === "warming_up" && html`<${WarmUp} share=${stream.warm_up_progress} />`}
    <${RangeBar} wanted=${wanted} scores=${query.data?.scores} rows=${stream.rows_scored} />
    <${Loaded} query=${query}>
      ${(history) =>
        history.scores.row.length
          ? html`<${Charts} stream=${stream} history=${history} incidents=${incidents}
              wanted=${[params.feature, open.at(-1)?.causes[0]?.feature]} />`
          : html`<${Empty} title="No rows in this range">They have expired, or are yet to be scored. Incidents keep their own evidence.<//>`}
    <//>`;
}

const Alarm = ({ incident }) =>
  html`<a class="notice alarm ${toneOf(incident)}" href=${incidentLink(incident)}>
    <span><${Summary} incident=${incident} />${incident.kind !== "silence" && html`<span class="muted"> · for ${lengthOf(incident, now())}</span>`}</span>
    <b class="end">Open the incident</b>
  </a>`;

const WarmUp = ({ share }) =>
  html`<${Notice}>
    <span class="line"><b>Warming up</b><${Bar} share=${share} />${format.percent(share)}. Scores begin once the stream's normal behaviour is learned.</span>
  <//>`;

function Charts({ stream, history, incidents, wanted }) {
  const { scores, explanation, extra } = history;
  const axis = useMemo(() => axisOf(scores), [scores]);
  const [features, others] = useMemo(() => [explanation, extra].map((page) => (page?.row.length ? rankFeatures(page) : [])), [history]);
  const feature = wanted.map((name) => [...features, ...others].find((each) => each.name === name)).find(Boolean) ?? features[0];
  const shared = { axis, onZoom: zoomTo };
  const spans = incidents.map(spanOf);
  return html`<${Panel} title="Score" hint="Incidents are shaded. Drag to zoom.">
      <div class="beside">
        <${ScoreChart} page=${scores} height=${190} spans=${spans} ...${shared} />
        <${ScoreFacts} scores=${scores} />
      </div>
    <//>
    ${feature
      ? html`<${Panel} title="Error by feature" hint=${scopeOf(stream, history)} tools=${html`<span class="key">Usual<i class="ramp" />High</span>`}>
            <${HeatMap} features=${features} chosen=${feature.name} onChoose=${choose} ...${shared} />
          <//>
          <${Readings} stream=${stream} feature=${feature} spans=${spans} ...${shared} />`
      : stream.version && html`<${Notice}>The readings of this range have expired. Their scores are kept for longer.<//>`}
    <${Panel} title="Reconstruction error" hint="What each model could not explain">
      <div class="beside">
        <${ErrorChart} page=${scores} height=${170} spans=${spans} ...${shared} />
        <div class="aside"><${ErrorLegend} /></div>
      </div>
    <//>`;
}

const choose = (feature) => setParams({ feature }, { replace: true });

function scopeOf({ features }, { explanation, explainedFrom }) {
  const shown = explanation.features.length;
  const parts = [
    shown < features.length && `The ${shown} of ${format.count(features.length)} with the most error.`,
    explainedFrom != null && `From row ${format.count(explainedFrom)}.`,
    `As snapshot ${explanation.version} sees it.`,
  ];
  return parts.filter(Boolean).join(" ");
}

function ScoreFacts({ scores: { score } }) {
  const known = score.filter((value) => value != null);
  const facts = [["Last", known.at(-1)], ["Peak", Math.max(...known)]];
  return html`<div class="aside big"><${Facts} facts=${facts.map(([name, value]) => [name, html`<${Score} value=${value} />`])} /></div>`;
}

function Readings({ stream, feature, ...rest }) {
  const options = useMemo(() => stream.features.map((name) => [name, name]), [stream.features.length]);
  const tools = html`<${Select} name="feature" value=${feature.name} label="Feature" options=${options} />`;
  return html`<${Panel} title=${feature.name} hint="Observed against expected" tools=${tools}>
    <div class="beside">
      <${ReadingChart} feature=${feature} height=${200} ...${rest} />
      <div class="aside"><${ReadingLegend} /></div>
    </div>
  <//>`;
}
