// Templates. A value in one becomes a text node or an attribute, and never markup.
import htm from "htm";
import { h } from "preact";

export const html = htm.bind(h);

export const percentStyle = (share) => `${(100 * Math.min(Math.max(share, 0), 1)).toFixed(2)}%`;
