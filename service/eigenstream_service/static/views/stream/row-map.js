// Recent rows in the first two dimensions of a model's code.
import { describeRow } from "../../charts/axis.js";
import { Scatter } from "../../charts/scatter.js";
import { get, streamPath } from "../../lib/api.js";
import * as format from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { useQuery } from "../../lib/query.js";
import { link } from "../../lib/router.js";
import { Select } from "../../parts/inputs.js";
import { Panel } from "../../parts/layout.js";
import { Loaded } from "../../parts/states.js";

const MAP_TIMEOUT_MS = 120_000;
const CONTEXT_ROWS = 100;
const KINDS = {
  normal: { label: "Normal", color: "series-1", radius: 2.2 },
  anomalous: { label: "Anomalous", color: "bad", radius: 2.8 },
  latest: { label: "Latest row", color: "text", radius: 4.5 },
};

export function RowMap({ stream: { name }, snapshot: { version, models }, ratios, params }) {
  const offered = [...models, "tsne"];
  const model = offered.includes(params.model) ? params.model : "pca";
  const load = () => get(`${streamPath(name)}/map`, { model, version }, MAP_TIMEOUT_MS);
  // t-SNE takes seconds and moves every point when a row is added, so it is made once.
  const isSlow = model === "tsne";
  const query = useQuery(
    async (previous) => (isSlow && previous) || load(),
    [name, model, isSlow ? params.version : version],
    5000,
  );
  const options = offered.map((each) => [each, format.modelName(each)]);
  const tools = html`<${Select} name="model" value=${model} label="Model" options=${options} />`;
  return html`<${Panel} title="Map of recent rows" hint=${isSlow && query.isStale && "Laying out…"} tools=${tools}>
    <${Loaded} query=${query}>${(page) => html`<${Rows} name=${name} page=${page} ratios=${ratios} />`}<//>
  <//>`;
}

function Rows({ name, page, ratios }) {
  const isLine = page.codes.every(([, second]) => second === 0); // a code of one number is drawn against the row's
  const points = page.codes.map((code, place) => {
    const row = page.row[place];
    const [x, y] = isLine ? [row, code[0]] : code;
    const href = link(["streams", name], { from: Math.max(0, row - CONTEXT_ROWS), to: row + CONTEXT_ROWS });
    return { x, y, place, href, kind: page.anomalous[place] ? "anomalous" : "normal" };
  });
  const latest = points.slice(-1).map((point) => ({ ...point, kind: "latest" }));
  const title = (place) =>
    page.model === "pca"
      ? `PC${place + 1} (${format.percent(ratios[place] ?? 0)})`
      : `${format.modelName(page.model)} ${place + 1}`;
  const titles = isLine ? ["Row", title(0)] : [title(0), title(1)];
  const describe = ({ x, y, place }) => [
    describeRow(page, place),
    [x, y].map((value, which) => [titles[which], format.number(value)]),
  ];
  const anomalous = page.anomalous.filter(Boolean).length;
  const label = `${format.plural(points.length, "row")}, of which ${anomalous} are anomalous`;
  return html`<${Scatter} points=${[...points, ...latest]} kinds=${KINDS} titles=${titles}
    describe=${describe} label=${label} />`;
}
