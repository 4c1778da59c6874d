// What a service with no streams shows.
import { streamPath } from "../lib/api.js";
import { html } from "../lib/html.js";
import { token } from "../lib/session.js";
import { Action } from "../parts/action.js";

export function Welcome() {
  const url = new URL(`${streamPath("my-server")}/rows`, location.href);
  const authorization = token.get() ? ' -H "Authorization: Bearer $EIGENSTREAM_TOKEN"' : "";
  const command = `curl ${url}${authorization} -d '{"cpu": 0.31, "ram": 0.62}'`;
  return html`<section class="panel empty">
    <h2>No streams yet</h2>
    <p>The first row creates its stream. Paste this into a terminal, and it appears here.</p>
    <div class="command">
      <code>${command}</code>
      ${
        navigator.clipboard &&
        html`<${Action} label="Copy" work=${() => navigator.clipboard.writeText(command)} done="Copied." />`
      }
    </div>
    <p>
      Or send this machine's metrics with <code>eigenstream agent</code>, or a file with${" "}
      <code>eigenstream send FILE --stream NAME</code>.
    </p>
  </section>`;
}
