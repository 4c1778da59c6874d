// An input for each shape of setting.
import { useId, useState } from "preact/hooks";
import * as format from "../lib/format.js";
import { html } from "../lib/html.js";
import { IconButton } from "../parts/icon.js";
import { Prose } from "../parts/marks.js";
import { asTyped, parseTyped } from "./schema.js";

export function Field({ name, schema, value = schema.default, onChange }) {
  const id = useId();
  const { properties, values, items, isNullable } = schema;
  const Group = properties ? Fields : values || items?.properties ? Entries : undefined;
  const onSwitch = ({ target }) => onChange(target.checked ? {} : null);
  const hint = schema.description?.replace(/\bnull\b/gi, (word) => (word[0] === "N" ? "Empty" : "empty"));
  return html`<div class="setting">
    <div>
      <label for=${id}>${format.modelName(name)}</label>
      <p class="hint" id="${id}-hint"><${Prose} text=${hint} /></p>
    </div>
    ${Group
      ? isNullable && html`<input id=${id} type="checkbox" checked=${value != null} onChange=${onSwitch} />`
      : html`<${Input} id=${id} aria-describedby="${id}-hint" ...${{ schema, value, onChange }} />`}
    ${Group && value != null && html`<div class="nested" role="group" aria-label=${format.modelName(name)}><${Group} ...${{ schema, value, onChange }} /></div>`}
  </div>`;
}

function Input({ schema, value, onChange, ...rest }) {
  const [initial] = useState(asTyped(value));
  if (schema.type === "boolean" && !schema.isNullable) {
    return html`<input type="checkbox" checked=${value} onChange=${({ target }) => onChange(target.checked)} ...${rest} />`;
  }
  const listed = schema.type === "boolean" ? [true, false] : schema.enum;
  if (listed) {
    const options = schema.isNullable ? [null, ...listed] : listed;
    return html`<select onChange=${({ target }) => onChange(options[target.selectedIndex])} ...${rest}>
      ${options.map((option) => html`<option selected=${option === value}>${asTyped(option)}</option>`)}
    </select>`;
  }
  return html`<input type="text" defaultValue=${initial} spellcheck=${false} placeholder=${schema.isNullable ? "empty" : asTyped(schema.default)}
    onInput=${({ target }) => onChange(parseTyped(target.value, schema))} ...${rest} />`;
}

const Fields = ({ schema, value, onChange }) =>
  Object.entries(schema.properties).map(
    ([name, each]) => html`<${Field} key=${name} name=${name} schema=${each} value=${value[name]}
      onChange=${(next) => onChange({ ...value, [name]: next })} />`,
  );

/** The items of a list, or the named values of a map. */
function Entries({ schema: { values, items }, value, onChange }) {
  const [rows, setRows] = useState(() => Object.entries(value).map(([name, each], key) => ({ key, name, value: each })));
  const schema = values ?? items;
  const update = (next) => {
    setRows(next);
    const named = next.filter((row) => row.name || row.value).map((row) => [row.name, row.value]);
    onChange(values ? Object.fromEntries(named) : next.map((row) => row.value));
  };
  const change = (row, news) => update(rows.map((each) => (each === row ? { ...row, ...news } : each)));
  const add = () => update([...rows, { key: (rows.at(-1)?.key ?? 0) + 1, name: "", value: schema.properties ? {} : "" }]);
  const entry = (row) => {
    const shared = { schema, value: row.value, onChange: (next) => change(row, { value: next }) };
    return html`<div class="entry" key=${row.key}>
      <div class="line tight">
        ${values && html`<input type="text" aria-label="Name" placeholder="name" value=${row.name} onInput=${({ target }) => change(row, { name: target.value })} />`}
        ${!schema.properties && html`<${Input} aria-label="Value" placeholder="value" ...${shared} />`}
        <${IconButton} name="close" label="Remove" onClick=${() => update(rows.filter((each) => each !== row))} />
      </div>
      ${schema.properties && html`<${Fields} ...${shared} />`}
    </div>`;
  };
  return html`${rows.map(entry)}<button type="button" onClick=${add}>Add</button>`;
}
