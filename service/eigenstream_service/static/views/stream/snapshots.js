// The snapshots that are kept, and what can be done with them.
import { useRef, useState } from "preact/hooks";
import { download, get, send, streamPath } from "../../lib/api.js";
import * as format from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { useQuery } from "../../lib/query.js";
import { link } from "../../lib/router.js";
import { Action, Confirm, perform } from "../../parts/action.js";
import { Select } from "../../parts/inputs.js";
import { Table } from "../../parts/layout.js";
import { Empty, Loaded } from "../../parts/states.js";

const REPLACES =
  "The stream's model is replaced, and learning goes on from there. History and snapshots stay.";
const FORMATS = [
  ["", "Download for Python"],
  ["onnx", "Download as ONNX"],
  ["cpp", "Download as C++"],
  ["json", "Download as JSON"],
];

export const useSnapshots = ({ name }) => useQuery(() => get(`${streamPath(name)}/snapshots`), [name]);

export const NothingLearned = () =>
  html`<${Empty} title="Nothing learned yet">The first snapshot is taken when the stream has warmed up.<//>`;

export function Snapshots({ stream, params }) {
  return html`<div class="line">
      <span class="hint">Older snapshots are thinned out unless they are pinned.</span>
      <div class="line end">
        <${Select} name="format" value=${params.format} label="Format of downloads" options=${FORMATS} />
        <${Upload} stream=${stream} />
      </div>
    </div>
    <${Loaded} query=${useSnapshots(stream)}>
      ${({ snapshots }) =>
        snapshots.length
          ? html`<${Table} name="snapshots" columns=${columnsOf(stream, params.format)}
            items=${snapshots.toReversed()} keyOf=${(each) => each.version} />`
          : html`<${NothingLearned} />`}
    <//>`;
}

function columnsOf(stream, exported) {
  const name = ({ version, pinned }) => {
    const marks = [
      version === stream.version && "Latest",
      version === stream.settings.baseline && "Baseline",
      pinned && "Pinned",
    ];
    return html`<div class="line tight">
      <a href=${link(["streams", stream.name, "components"], { version })}>Snapshot ${version}</a>
      ${marks.filter(Boolean).map((mark) => html`<span class="label">${mark}</span>`)}
    </div>`;
  };
  return [
    ["Version", "name", name],
    ["Taken", "figure", (each) => format.dateTime(each.created_at)],
    ["Rows learned", "figure", (each) => format.count(each.rows_learned)],
    ["Components", "figure wide", (each) => `${each.n_components} of ${each.n_features}`],
    ["Drift", "figure wide", (each) => format.degrees(each.drift_degrees)],
    ["Size", "figure wide", (each) => format.bytes(each.bytes)],
    [
      "Actions",
      "figure actions",
      (each) => html`<${Actions} name=${stream.name} snapshot=${each} exported=${exported} />`,
    ],
  ];
}

function Actions({ name, snapshot: { version, pinned }, exported }) {
  const path = `${streamPath(name)}/snapshots/${version}`;
  return html`<div class="line tight end">
    <${Action} label="Download" work=${() => download(exported ? `${path}/export` : path, { format: exported })} />
    <${Action} label=${pinned ? "Unpin" : "Pin"} work=${() => send(pinned ? "DELETE" : "PUT", `${path}/pin`)} />
    <${Action} label="Roll back" question="Go back to snapshot ${version}. ${REPLACES}"
      work=${() => send("POST", `${path}/restore`)} done="Rolled back to snapshot ${version}." />
  </div>`;
}

function Upload({ stream }) {
  const input = useRef();
  const [file, setFile] = useState();
  const onAnswer = async (isYes) => {
    setFile(undefined);
    input.current.value = "";
    if (isYes)
      await perform(
        () => send("POST", `${streamPath(stream.name)}/snapshots`, file),
        "The snapshot is in use.",
      );
  };
  return html`<button type="button" onClick=${() => input.current.click()}>Upload a snapshot</button>
    <input ref=${input} type="file" hidden onChange=${({ target }) => setFile(target.files[0])} />
    ${file && html`<${Confirm} label="Upload" question="Use ${file.name}. ${REPLACES}" onAnswer=${onAnswer} />`}`;
}
