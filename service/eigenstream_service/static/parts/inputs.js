// Inputs whose value lives in the URL.
import { useEffect, useId, useRef } from "preact/hooks";
import { html } from "../lib/html.js";
import { setParams } from "../lib/router.js";
import { Icon } from "./icon.js";

const TYPING_PAUSE_MS = 200;

export function Search({ name, value = "", label, suggestions }) {
  const [input, timer, listId] = [useRef(), useRef(), useId()];
  useEffect(() => {
    if (document.activeElement !== input.current) input.current.value = value;
  }, [value]);
  useEffect(() => {
    const cancel = () => clearTimeout(timer.current);
    addEventListener("hashchange", cancel);
    return () => (cancel(), removeEventListener("hashchange", cancel));
  }, []);
  const onInput = ({ target }) => {
    clearTimeout(timer.current);
    const search = () => setParams({ [name]: target.value, cursor: null }, { replace: true });
    timer.current = setTimeout(search, TYPING_PAUSE_MS);
  };
  return html`<label class="search">
    <${Icon} name="search" />
    <input ref=${input} type="search" maxlength="200" placeholder=${label} aria-label=${label}
      list=${suggestions && listId} onInput=${onInput} />
    ${
      suggestions &&
      html`<datalist id=${listId}>${suggestions.map((each) => html`<option value=${each} />`)}</datalist>`
    }
  </label>`;
}

/** Each option is [value, text]. */
export function Select({ name, value = "", label, options }) {
  const onChange = ({ target }) => setParams({ [name]: target.value, cursor: null }, { replace: true });
  return html`<select aria-label=${label} value=${String(value)} onChange=${onChange}>
    ${options.map(([each, text]) => html`<option key=${each} value=${String(each)}>${text}</option>`)}
  </select>`;
}

/** A filter that is in force, with a button that takes it off. */
export const ActiveFilter = ({ name, value }) =>
  value &&
  html`<button type="button" class="filter" aria-label="Remove the filter ${value}"
    onClick=${() => setParams({ [name]: null, cursor: null })}>
    <bdi>${value}</bdi><${Icon} name="close" />
  </button>`;
