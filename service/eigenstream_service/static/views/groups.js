// The groups of streams that share one set of components, and a form that makes one.
import { get, groupPath, send } from "../lib/api.js";
import * as format from "../lib/format.js";
import { html } from "../lib/html.js";
import { useQuery } from "../lib/query.js";
import { go, link } from "../lib/router.js";
import { perform } from "../parts/action.js";
import { Heading, Panel, Table } from "../parts/layout.js";
import { Ago, Labels } from "../parts/marks.js";
import { Empty, Loaded } from "../parts/states.js";

export const Membership = ({ group: { labels } }) =>
  Object.keys(labels).length
    ? html`<${Labels} labels=${labels} />`
    : html`<span class="label">All streams</span>`;

const COLUMNS = [
  [
    "Group",
    "name",
    ({ name }) => html`<a class="row-link" href=${link(["groups", name])}><bdi>${name}</bdi></a>`,
  ],
  ["Chosen by", "wide", (group) => html`<div class="line tight"><${Membership} group=${group} /></div>`],
  ["Members", "figure", (group) => format.count(group.members)],
  ["Shared features", "figure wide", (group) => format.count(group.shared_features.length)],
  ["Updated", "figure", (group) => html`<${Ago} time=${group.updated_at} />`],
];

export function Groups() {
  return html`<${Heading} title="Groups" />
    <${Loaded} query=${useQuery(() => get("v1/groups"), [])}>
      ${({ groups }) => html`${
        groups.length
          ? html`<${Table} name="groups" columns=${COLUMNS} items=${groups} keyOf=${(group) => group.name} />`
          : html`<${Empty} title="No groups yet">
            A group puts similar streams on one map, to show which are idle, which are saturated, and
            which is unlike its peers.
          <//>`
      }
        <${NewGroup} groups=${groups} />`}
    <//>`;
}

function NewGroup({ groups }) {
  async function create({ group, label }) {
    const name = group.value.trim();
    if (groups.some((each) => each.name === name)) throw new Error(`There is a group "${name}" already.`);
    const [key, ...value] = label.value.trim().split("=");
    await send("PUT", groupPath(name), { labels: key ? { [key]: value.join("=") } : {} });
    go(link(["groups", name]));
  }
  const onSubmit = (event) => (event.preventDefault(), perform(() => create(event.target.elements)));
  return html`<${Panel} title="New group">
    <form class="line bottom" onSubmit=${onSubmit}>
      <label class="field">Name
        <input name="group" type="text" required maxlength="200" pattern="[^\\/]*[^\\/\\s.][^\\/]*"
        title="A name without /" placeholder="web" />
      </label>
      <label class="field">Label of its streams, or empty for all
        <input name="label" type="text" pattern="[^=]+=.*" title="name=value" placeholder="role=web" />
      </label>
      <button class="primary">Create</button>
    </form>
  <//>`;
}
