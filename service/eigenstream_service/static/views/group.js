// A group's members in their common space.
import { Loadings, Variance } from "../charts/components.js";
import { Scatter } from "../charts/scatter.js";
import { get, groupPath, send } from "../lib/api.js";
import * as format from "../lib/format.js";
import { html } from "../lib/html.js";
import { useQuery } from "../lib/query.js";
import { go, link } from "../lib/router.js";
import { Action } from "../parts/action.js";
import { Direction } from "../parts/incident.js";
import { Heading, Panel, Table } from "../parts/layout.js";
import { Badge, StreamState } from "../parts/marks.js";
import { Empty, Loaded } from "../parts/states.js";
import { Membership } from "./groups.js";

const MOST_LISTED = 10;
const KINDS = {
  usual: { label: "Like its peers", color: "series-1", radius: 4 },
  unlike: { label: "Unlike its peers", color: "series-2", radius: 6 },
  anomalous: { label: "Anomalous now", color: "bad", radius: 6 },
};

export function Group({ name }) {
  const query = useQuery(() => load(groupPath(name)), [name], 5000);
  return html`<${Loaded} query=${query}>
    ${({ group, learned, members }) => html`<${Top} group=${group} />
      ${
        learned
          ? html`<${Space} learned=${learned} members=${members} />`
          : html`<${Empty} title="Nothing learned yet">
            The map appears once streams with these labels have sent rows with features in common.
          <//>`
      }`}
  <//>`;
}

async function load(path) {
  const group = await get(path);
  if (!group.version) return { group };
  const [learned, { members }] = await Promise.all([get(`${path}/components`), get(`${path}/members`)]);
  return { group, learned, members };
}

function Top({ group }) {
  const remove = () =>
    send("DELETE", groupPath(group.name)).then(() => go(link(["groups"]), { replace: true }));
  return html`<${Heading} title=${group.name} above=${html`<a href=${link(["groups"])}>Groups</a>`}
    badges=${html`<${Membership} group=${group} />`}>
    <span class="muted">
      ${format.plural(group.members, "member")} · ${format.plural(group.rows_learned, "row")} learned
    </span>
    <${Action} label="Delete the group" question="Its components are lost. Its streams stay as they are."
      work=${remove} />
  <//>`;
}

function Space({ learned, members }) {
  const texts = learned.loadings.map((loadings) => loadings.map(signed));
  return html`<${Panel} title="Fleet map"
    hint="Each member at its recent average. An axis says what a step of 1 along it means.">
    <${Members} learned=${learned} members=${members} />
  <//>
    <${Panel} title="Most unlike their peers">
      <${Table} name="members" columns=${COLUMNS} items=${members.slice(0, MOST_LISTED)}
        keyOf=${(member) => member.stream} />
    <//>
    <div class="pair">
      <${Panel} title="Explained variance"><${Variance} ratios=${learned.explained_variance_ratio} /><//>
      <${Panel} title="Loadings" hint="Change per standard deviation, in each feature's own units">
        <${Loadings} features=${learned.features} components=${learned.components} texts=${texts} />
      <//>
    </div>`;
}

const signed = (value) => `${value > 0 ? "+" : ""}${format.number(value, 2)}`;

function Members({ learned, members }) {
  const points = members.map((member) => {
    const kind = member.state === "anomalous" ? "anomalous" : member.unlike ? "unlike" : "usual";
    // In standard deviations, as the captions are.
    const [x, y = member.unlikeness] = member.codes.map(
      (code, place) => code / (Math.sqrt(learned.explained_variance[place]) || 1),
    );
    return {
      x,
      y,
      kind,
      member,
      href: link(["streams", member.stream]),
      name: (kind !== "usual" || members.length <= 12) && member.stream,
    };
  });
  const describe = ({ member: { stream, readings, unlikeness } }) => [
    stream,
    [
      ...(readings ?? []).slice(0, 8).map((value, place) => [learned.features[place], format.number(value)]),
      ["Unlikeness", unlikeness.toFixed(1)],
    ],
  ];
  const titles = [
    captionOf(learned, 0),
    learned.components.length > 1 ? captionOf(learned, 1) : "Unlikeness",
  ];
  return html`<${Scatter} points=${points} kinds=${KINDS} titles=${titles} describe=${describe} height=${420}
    label="${format.plural(members.length, "member")} on the first two components" />`;
}

/** What a step along a component means, such as "PC1 (71%): cpu +21, ram +14". */
function captionOf({ features, components, loadings, explained_variance_ratio: ratios }, place) {
  const weight = (column) => Math.abs(components[place][column]);
  const main = [...features.keys()].sort((a, b) => weight(b) - weight(a)).slice(0, 2);
  const steps = main.map((column) => `${features[column]} ${signed(loadings[place][column])}`);
  return `PC${place + 1} (${format.percent(ratios[place])}): ${steps.join(", ")}`;
}

function Difference({ feature, observed, peers }) {
  const texts = format.distinct([observed, peers], 1);
  return html`<span class="summary">
    <b><bdi>${feature}</bdi></b> <${Direction} cause=${{ observed, expected: peers }} />${texts[0]}${" "}
      <span class="muted">peers ${texts[1]}
    </span>
  </span>`;
}

const COLUMNS = [
  ["State", "state", (member) => html`<${StreamState} stream=${member} />`],
  [
    "Stream",
    "name",
    ({ stream }) =>
      html`<a class="row-link" href=${link(["streams", stream])} title=${stream}><bdi>${stream}</bdi></a>`,
  ],
  [
    "Differences",
    "what",
    ({ differences }) =>
      html`<div class="line apart">${differences.map((each) => html`<${Difference} ...${each} />`)}</div>`,
  ],
  [
    "Unlikeness",
    "figure now",
    ({ unlike, unlikeness }) =>
      unlike ? html`<${Badge} tone="warn">${unlikeness.toFixed(1)}<//>` : unlikeness.toFixed(1),
  ],
];
