// The whole state of a view is in the URL's fragment, so that any view can be linked to.
import { signal } from "./signal.js";

export const route = signal(parse(location.hash));
addEventListener("hashchange", () => route.set(parse(location.hash)));

function parse(hash) {
  const [path, ...query] = hash.slice(1).split("?");
  const parts = path.split("/").filter(Boolean).map(decode);
  return { parts, params: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part; // a bare % in a name that was typed by hand
  }
}

/** The query string of the parameters that have a value. An array repeats its name. */
export function queryOf(params) {
  const pairs = Object.entries(params).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  const query = new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")).toString();
  return query && `?${query}`;
}

export const link = (parts, params = {}) => `#/${parts.map(encodeURIComponent).join("/")}${queryOf(params)}`;

/** A link to the present view, with some parameters changed. */
export const linkWith = (changes) => link(route.get().parts, { ...route.get().params, ...changes });

export function go(href, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", href);
  route.set(parse(location.hash));
}

export const setParams = (changes, options) => go(linkWith(changes), options);
