// A stream's settings. The form follows the API's schema, so a new setting needs no code here.
import { useState } from "preact/hooks";
import { get, send, streamPath } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useQuery } from "../../lib/query.js";
import { go, link } from "../../lib/router.js";
import { Action, perform } from "../../parts/action.js";
import { Panel } from "../../parts/layout.js";
import { Loaded } from "../../parts/states.js";
import { Field } from "../../settings/fields.js";
import { settingsSchema } from "../../settings/schema.js";

// A setting that is not named here goes in the last section.
const SECTIONS = {
  General: ["labels", "expire_after"],
  Alerts: [
    "sensitivity",
    "accept_after",
    "silence_after",
    "baseline",
    "feature_rules",
    "active_when",
    "maintenance",
  ],
  Learning: ["learning", "half_life_rows", "robust", "detect_counters", "start_from"],
  Models: ["n_components", "solver", "use_autoencoder", "models"],
  Other: [],
};

export function Settings({ stream }) {
  const query = useQuery(async (previous) => previous ?? settingsSchema(await get("openapi.json")), []);
  return html`<div class="stack narrow">
    <${Loaded} query=${query}>${(schema) => html`<${Form} stream=${stream} schema=${schema} />`}<//>
    <${Drastic} stream=${stream} />
  </div>`;
}

function Form({ stream, schema }) {
  // Fields keep what was typed, so they are made anew, under another key, after a save or a discard.
  const [{ saved, edition }, setBase] = useState({ saved: stream.settings, edition: 0 });
  const [draft, setDraft] = useState({});
  const changed = Object.entries(draft).filter(
    ([name, value]) => JSON.stringify(value) !== JSON.stringify(saved[name]),
  );
  const restart = (settings) => (setBase({ saved: settings, edition: edition + 1 }), setDraft({}));

  // Only what changed is sent, so that the rest goes on following the rules and the defaults.
  const save = async () =>
    restart(
      (await (await send("PUT", streamPath(stream.name), Object.fromEntries(changed))).json()).settings,
    );
  const onSubmit = (event) => (
    event.preventDefault(),
    changed.length && perform(save, "Saved. It applies to rows from now on.")
  );
  const field = (name) =>
    html`<${Field} key=${name} name=${name} schema=${schema.properties[name]}
      value=${(name in draft ? draft : saved)[name]}
      onChange=${(value) => setDraft((old) => ({ ...old, [name]: value }))} />`;

  return html`<form class="stack" key=${edition} onSubmit=${onSubmit}>
    ${sectionsOf(schema).map(([title, names]) => html`<${Panel} title=${title}>${names.map(field)}<//>`)}
    ${
      changed.length > 0 &&
      html`<div class="panel line save">
      <span>${changed.length} unsaved ${changed.length > 1 ? "changes" : "change"}</span>
      <button type="button" class="end" onClick=${() => restart(stream.settings)}>Discard</button>
      <button class="primary">Save</button>
    </div>`
    }
  </form>`;
}

function sectionsOf({ properties }) {
  const placed = Object.values(SECTIONS).flat();
  const rest = Object.keys(properties).filter((name) => !placed.includes(name));
  return Object.entries({ ...SECTIONS, Other: rest })
    .map(([title, names]) => [title, names.filter((name) => name in properties)])
    .filter(([, names]) => names.length);
}

function Drastic({ stream: { name } }) {
  const path = streamPath(name);
  const reset =
    "The model is forgotten and the stream warms up again, as after an overhaul. History, snapshots and settings stay.";
  const remove = "The stream is deleted with its models, history and incidents. This cannot be undone.";
  return html`<${Panel} title="Start over">
    <div class="setting">
      <p class="hint">${reset}</p>
      <${Action} label="Reset the model" question=${reset} work=${() => send("POST", `${path}/reset`)}
        done="The stream is warming up again." />
    </div>
    <div class="setting">
      <p class="hint">${remove}</p>
      <${Action} label="Delete the stream" class="danger" question=${remove} done="Deleted ${name}."
        work=${() => send("DELETE", path).then(() => go(link([]), { replace: true }))} />
    </div>
  <//>`;
}
