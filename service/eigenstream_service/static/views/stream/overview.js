// A stream over time: its score, which features carry the error, and their readings.
import { useMemo } from "preact/hooks";
import { axisOf } from "../../charts/axis.js";
import { HeatMap } from "../../charts/heat-map.js";
import { ErrorChart, ErrorLegend, ReadingChart, ReadingLegend, ScoreChart } from "../../charts/lines.js";
import { get, now } from "../../lib/api.js";
import * as format from "../../lib/format.js";
import { featuresOf, loadHistory } from "../../lib/history.js";
import { html } from "../../lib/html.js";
import { useQuery } from "../../lib/query.js";
import { setParams } from "../../lib/router.js";
import { Calming, incidentLink, lengthOf, spanOf, Summary, toneOf } from "../../parts/incident.js";
import { Select } from "../../parts/inputs.js";
import { Facts, Panel } from "../../parts/layout.js";
import { Bar, Score } from "../../parts/marks.js";
import { Empty, Loaded, Notice } from "../../parts/states.js";
import { RangeBar, rangeOf, zoomTo } from "./range.js";

const MOST_SHADED = 500;
const MOST_LISTED = 4;
const MOST_WARMING = 24;
const NAMED_CAUSES = 3;

export function Overview({ stream, params }) {
  const { name } = stream;
  const incidents =
    useQuery(() => get("v1/incidents", { stream: name, limit: MOST_SHADED }), [name]).data?.incidents ?? [];
  const open = incidents.filter((incident) => incident.state === "open");
  const blamed = open.flatMap(({ causes }) => causes.slice(0, NAMED_CAUSES).map((cause) => cause.feature));
  const wanted = {
    ...rangeOf(params),
    named: [...new Set([params.feature, ...blamed])].filter(Boolean).sort(),
  };
  const query = useQuery((previous) => loadHistory(name, wanted, previous), [name, wanted]);
  const isUnknown = (features) => params.feature && !features.some((each) => each.name === params.feature);
  const show = (history) => {
    if (history.readings?.row.length) return html`<${FirstReadings} page=${history.readings} />`;
    return html`<${RangeBar} wanted=${wanted} scores=${history.scores} rows=${stream.rows_scored} />
      ${
        !query.isStale &&
        history.features?.length > 0 &&
        isUnknown(history.features) &&
        html`<${Notice}>
          The latest snapshot has no feature <b><bdi>${params.feature}</bdi></b>. It may be new, or ignored.
        <//>`
      }
      ${
        history.scores.row.length
          ? html`<${Charts} ...${{ stream, history, incidents }} preferred=${[params.feature, blamed[0]]} />`
          : html`<${Empty} title="No rows in this range">
            They have expired, or are yet to be scored. Incidents keep their own evidence.
          <//>`
      }`;
  };
  return html`${open.map((incident) => html`<${Alarm} key=${incident.id} incident=${incident} score=${stream.score} />`)}
    ${stream.state === "warming_up" && html`<${WarmUp} share=${stream.warm_up_progress} />`}
    ${
      stream.rows_accepted
        ? html`<${Loaded} query=${query}>${show}<//>`
        : html`<${Empty} title="No rows yet">This stream is waiting for its first row.<//>`
    }`;
}

const Alarm = ({ incident, score }) =>
  html`<a class="notice alarm ${toneOf(incident)}" href=${incidentLink(incident)}>
    <span>
      <${Summary} incident=${incident} />
      ${incident.kind !== "silence" && html` <span class="muted unbroken">· for ${lengthOf(incident, now())}</span>`}
      <${Calming} incident=${incident} score=${score} />
    </span>
    <b class="end">Open the incident</b>
  </a>`;

const WarmUp = ({ share }) =>
  html`<${Notice}>
    <span class="line">
      <b>Warming up</b><${Bar} share=${share} />
      ${format.percent(share)}. Scores begin once the stream's normal behaviour is learned.
    </span>
  <//>`;

/** Until there are scores, the readings themselves show that the rows arrive as they should. */
function FirstReadings({ page }) {
  const axis = axisOf(page);
  const first = { ...page, features: page.features.slice(0, MOST_WARMING) };
  return html`<div class="grid">
    ${featuresOf(first).map(
      (feature) => html`<${Panel} key=${feature.name} title=${feature.name}>
        <${ReadingChart} feature=${feature} axis=${axis} height=${170} />
      <//>`,
    )}
  </div>
  ${page.features.length > MOST_WARMING && html`<p class="hint">The first ${MOST_WARMING} features.</p>`}`;
}

function Charts({ stream, history, incidents, preferred }) {
  const { scores, features = [] } = history;
  const axis = useMemo(() => axisOf(scores), [scores]);
  const within = incidents.filter(
    (each) => each.last_row >= scores.row[0] && each.first_row <= scores.row.at(-1),
  );
  const names = [...preferred, within[0]?.causes[0]?.feature];
  const feature =
    names.map((name) => features.find((each) => each.name === name)).find(Boolean) ?? features[0];
  const shared = { axis, onZoom: zoomTo };
  const spans = within.map(spanOf);
  return html`<${Panel} title="Score" hint="Incidents are shaded. Drag to zoom.">
      <div class="beside">
        <${ScoreChart} page=${scores} height=${180} spans=${spans} ...${shared} />
        <${ScoreFacts} latest=${history.latest} scores=${scores} incidents=${within} />
      </div>
    <//>
    ${
      feature
        ? html`<${Panel} title="Error by feature" hint=${scopeOf(stream, history)}
          tools=${html`<span class="key">Usual<i class="ramp" />High</span>`}>
            <${HeatMap} features=${features} chosen=${feature.name} onChoose=${choose} ...${shared} />
          <//>
          <${Readings} stream=${stream} feature=${feature} spans=${spans} ...${shared} />`
        : html`<${Notice}>The readings of this range have expired. Their scores are kept for longer.<//>`
    }
    <${Panel} title="Reconstruction error" hint="What each model could not explain">
      <div class="beside">
        <${ErrorChart} page=${scores} height=${170} spans=${spans} ...${shared} />
        <div class="aside"><${ErrorLegend} /></div>
      </div>
    <//>`;
}

const choose = (feature) => setParams({ feature }, { replace: true });

function scopeOf(stream, { features, explainedFrom }) {
  const parts = [
    features.length < stream.features.length &&
      `${features.length} of ${format.count(stream.features.length)}, the worst first.`,
    explainedFrom != null && `From row ${format.count(explainedFrom)}.`,
    "As the latest snapshot sees them.",
  ];
  return parts.filter(Boolean).join(" ");
}

function ScoreFacts({ latest, scores, incidents }) {
  const peak = Math.max(...scores.score.filter((value) => value != null));
  const facts = [
    ["Latest", latest],
    ["Peak in range", peak],
  ].map(([name, value]) => [name, html`<${Score} value=${value} />`]);
  const item = (incident) =>
    html`<a class="line tight ${spanOf(incident).color}" key=${incident.id} href=${incidentLink(incident)}>
      <bdi>${incident.causes[0]?.feature ?? format.words(incident.kind)}</bdi>
      <span class="muted end">${format.dayAndMinute(incident.started_at)}</span>
    </a>`;
  return html`<div class="aside big">
    <${Facts} facts=${facts} />
    ${
      incidents.length > 0 &&
      html`<nav class="marked" aria-label="Latest incidents in range">
      ${incidents.slice(0, MOST_LISTED).map(item)}
    </nav>`
    }
  </div>`;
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
