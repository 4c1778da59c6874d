// What one snapshot has learned.
import { Columns, Loadings, Variance } from "../../charts/components.js";
import { download, get, streamPath } from "../../lib/api.js";
import * as format from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { useQuery } from "../../lib/query.js";
import { linkWith } from "../../lib/router.js";
import { Action } from "../../parts/action.js";
import { Select } from "../../parts/inputs.js";
import { Panel, Table } from "../../parts/layout.js";
import { Loaded, Notice } from "../../parts/states.js";
import { RowMap } from "./row-map.js";
import { NothingLearned, useSnapshots } from "./snapshots.js";

const MOST_DRIFTS = 14;
const FEW_COMPONENTS = 5; // whose loadings fit half the page

export function Components({ stream, params }) {
  return html`<${Loaded} query=${useSnapshots(stream)}>
    ${({ snapshots }) =>
      snapshots.length
        ? html`<${Learned} stream=${stream} snapshots=${snapshots} params=${params} />`
        : html`<${NothingLearned} />`}
  <//>`;
}

function Learned({ stream, snapshots, params }) {
  const path = `${streamPath(stream.name)}/components`;
  const version = params.version ?? snapshots.at(-1).version;
  const query = useQuery(async (previous) => previous ?? get(path, { version }), [path, version]);
  const snapshot = snapshots.find((each) => each.version === Number(version));
  const options = snapshots
    .toReversed()
    .map((each) => [each.version, `Snapshot ${each.version} · ${format.dateTime(each.created_at)}`]);
  const save = () => download(path, { version, format: "csv" }, `${stream.name}-${version}-components.csv`);
  return html`<div class="line">
      <${Select} name="version" value=${params.version} label="Snapshot"
        options=${[["", "Latest snapshot"], ...options]} />
      ${
        snapshot &&
        html`<span class="hint">
        Snapshot ${snapshot.version} has learned from ${format.plural(snapshot.rows_learned, "row")}.
      </span>`
      }
    </div>
    <${Loaded} query=${query}>
      ${(learned) => html`<${Problems} problems=${learned.problems} />
        <div class="pair">
          ${
            snapshot &&
            html`<${RowMap} stream=${stream} snapshot=${snapshot} ratios=${learned.explained_variance_ratio}
            params=${params} />`
          }
          <div class="stack">
            <${Panel} title="Explained variance" hint=${coverageOf(learned)}>
              <${Variance} ratios=${learned.explained_variance_ratio} />
            <//>
            <${Panel} title="Drift" hint="How far each snapshot turned from the last">
              <${Drift} snapshots=${snapshots} version=${learned.version} />
            <//>
          </div>
        </div>
        <div class=${learned.components.length > FEW_COMPONENTS ? "stack" : "pair"}>
          <${Panel} title="Loadings" hint="The weight of each standardised feature"
            tools=${html`<${Action} label="Download CSV" work=${save} />`}>
            <${Loadings} features=${learned.features} components=${learned.components} />
          <//>
          <${Quality} quality=${learned.quality} />
        </div>`}
    <//>`;
}

const Problems = ({ problems }) =>
  Object.entries(problems).map(
    ([name, problem]) =>
      html`<${Notice} tone="warn"><b>${format.modelName(name)} is missing.</b> ${problem}<//>`,
  );

function coverageOf({ explained_variance_ratio: ratios, features }) {
  const total = (100 * ratios.reduce((sum, ratio) => sum + ratio, 0)).toFixed(1);
  const components = format.plural(ratios.length, "component");
  return `${total}% with ${components}, from ${format.plural(features.length, "feature")}`;
}

function Drift({ snapshots, version }) {
  const drifted = snapshots.filter((each) => each.drift_degrees != null);
  if (!drifted.length) return html`<p class="empty">This needs a second snapshot.</p>`;
  const end = Math.max(MOST_DRIFTS, drifted.findIndex((each) => each.version === version) + MOST_DRIFTS / 2);
  const shown = drifted.slice(0, end).slice(-MOST_DRIFTS);
  const top = Math.max(10, ...shown.map((each) => each.drift_degrees));
  const bars = shown.map(({ version: name, drift_degrees: degrees, created_at }) => ({
    name: `#${name}`,
    share: degrees / top,
    text: format.degrees(degrees),
    title: `Snapshot ${name}, ${format.dateTime(created_at)}: ${format.degrees(degrees)}`,
    href: linkWith({ version: name }),
    isCurrent: name === version,
  }));
  return html`<${Columns} bars=${bars} label="Drift, by snapshot" />`;
}

function Quality({ quality }) {
  const models = Object.entries(quality).map(([name, figures]) => ({ name, ...figures }));
  const columns = [
    ["Model", "name", ({ name }) => format.modelName(name)],
    ["Code size", "figure", (model) => format.number(model.n_components)],
    ["Error", "figure", (model) => format.number(model.error)],
    ["PCA at that size", "figure", (model) => format.number(model.pca_error)],
  ];
  return (
    models.length > 0 &&
    html`<${Panel} title="Models" hint="Reconstruction error on rows that each had not yet learned; lower is better">
      <${Table} name="quality" columns=${columns} items=${models} keyOf=${({ name }) => name} />
    <//>`
  );
}
