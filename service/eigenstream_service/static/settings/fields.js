// An input for each shape of setting.
import { useId, useState } from "preact/hooks";
import * as format from "../lib/format.js";
import { html } from "../lib/html.js";
import { IconButton } from "../parts/icon.js";
import { Prose } from "../parts/marks.js";
import { asTyped, parseTyped } from "./schema.js";

const LABELS = { n_components: "Components", half_life_rows: "Half-life in rows", n_landmarks: "Landmarks" };
const FORM_WORDS = { null: "empty", Null: "Empty", False: "Off" }; // for those of JSON in the schema's descriptions

export function Field({ name, schema, value = schema.default, onChange }) {
  const id = useId();
  const { properties, values, items, isNullable } = schema;
  const Group = properties ? Fields : values || items ? Entries : undefined;
  const label = LABELS[name] ?? format.modelName(name);
  const hint = schema.description
    ?.replace("Unix time or ISO 8601.", "In your time zone.")
    .replace(/\b([Nn]ull|False)\b/g, (word) => FORM_WORDS[word]);
  const verb = value == null ? "Set up" : "Remove";
  return html`<div class="setting">
    <div>
      <label for=${Group ? undefined : id}>${label}</label>
      <p class="hint" id="${id}-hint"><${Prose} text=${hint} /></p>
    </div>
    ${
      Group
        ? isNullable &&
          html`<button type="button" aria-label="${verb}: ${label}"
            onClick=${() => onChange(value == null ? (items ? [] : {}) : null)}>${verb}</button>`
        : html`<${Input} id=${id} aria-describedby="${id}-hint" ...${{ schema, value, onChange }} />`
    }
    ${
      Group &&
      value != null &&
      html`<div class="nested" role="group" aria-label=${label}>
      <${Group} ...${{ schema, value, onChange }} />
    </div>`
    }
  </div>`;
}

function Input({ schema, value, onChange, ...rest }) {
  const [initial] = useState(asTyped(value));
  if (schema.type === "boolean" && !schema.isNullable) {
    return html`<input type="checkbox" checked=${value}
      onChange=${({ target }) => onChange(target.checked)} ...${rest} />`;
  }
  if (schema.description?.includes("ISO 8601"))
    return html`<${Moment} value=${value} onChange=${onChange} ...${rest} />`;
  const listed = schema.type === "boolean" ? [true, false] : schema.enum;
  if (listed) {
    const options = schema.isNullable ? [null, ...listed] : listed;
    return html`<select onChange=${({ target }) => onChange(options[target.selectedIndex])} ...${rest}>
      ${options.map((option) => html`<option selected=${option === value}>${asTyped(option)}</option>`)}
    </select>`;
  }
  return html`<input type="text" defaultValue=${initial} spellcheck=${false}
    placeholder=${schema.isNullable ? "empty" : asTyped(schema.default)}
    onInput=${({ target }) => onChange(parseTyped(target.value, schema))} ...${rest} />`;
}

/** Unix seconds, shown in the browser's zone. */
function Moment({ value, onChange, ...rest }) {
  const [initial] = useState(() => value && new Date(value * 1000).toLocaleString("sv").replace(" ", "T"));
  return html`<input type="datetime-local" step="1" required defaultValue=${initial}
    onInput=${({ target }) => onChange(Date.parse(target.value) / 1000)} ...${rest} />`;
}

const Fields = ({ schema, value, onChange }) =>
  Object.entries(schema.properties).map(
    ([name, each]) => html`<${Field} key=${name} name=${name} schema=${each} value=${value[name]}
      onChange=${(next) => onChange({ ...value, [name]: next })} />`,
  );

/** The items of a list, or the named values of a map. */
function Entries({ schema: { values, items }, value, onChange }) {
  const [rows, setRows] = useState(() =>
    Object.entries(value).map(([name, each], key) => ({ key, name, value: each })),
  );
  const schema = values ?? items;
  const update = (next) => {
    setRows(next);
    const named = next.map((row) => [row.name, row.value]);
    onChange(
      values
        ? Object.fromEntries(named)
        : next.map((row) => row.value).filter((each) => each !== "" && each !== undefined),
    );
  };
  const change = (row, news) => update(rows.map((each) => (each === row ? { ...row, ...news } : each)));
  const add = () =>
    update([...rows, { key: (rows.at(-1)?.key ?? 0) + 1, name: "", value: schema.properties ? {} : "" }]);
  const entry = (row) => {
    const shared = { schema, value: row.value, onChange: (next) => change(row, { value: next }) };
    return html`<div class="entry" key=${row.key}>
      <div class="line tight">
        ${
          values &&
          html`<input type="text" aria-label="Name" placeholder="name" required value=${row.name}
          onInput=${({ target }) => change(row, { name: target.value })} />`
        }
        ${!schema.properties && html`<${Input} aria-label="Value" placeholder="value" ...${shared} />`}
        <${IconButton} name="close" label="Remove" onClick=${() => update(rows.filter((each) => each !== row))} />
      </div>
      ${schema.properties && html`<${Fields} ...${shared} />`}
    </div>`;
  };
  return html`${rows.map(entry)}<button type="button" onClick=${add}>Add</button>`;
}
