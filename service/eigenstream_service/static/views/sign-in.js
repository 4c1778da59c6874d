import { useState } from "preact/hooks";
import { request } from "../lib/api.js";
import { html } from "../lib/html.js";
import { signIn, token } from "../lib/session.js";
import { Notice } from "../parts/states.js";

const UNKNOWN = "This token is not known. It may have been revoked.";

export function SignIn({ logo }) {
  const [problem, setProblem] = useState(token.get() && UNKNOWN);

  async function onSubmit(event) {
    event.preventDefault();
    const { secret, remember } = event.currentTarget.elements;
    const given = secret.value.trim();
    if (/[^ -~]/.test(given)) return setProblem(UNKNOWN); // no header could carry it
    try {
      await request("v1/streams", { secret: given, params: { limit: 1 } });
      signIn(given, remember.checked);
    } catch (error) {
      setProblem(error.status === 401 ? UNKNOWN : error.message);
    }
  }

  return html`<main class="sign-in">
    <form class="panel stack" onSubmit=${onSubmit}>
      <h1 class="brand"><img src=${logo} alt="" />Sign in to Eigenstream</h1>
      <label class="field">
        Token
        <input name="secret" type="password" autocomplete="current-password" required ref=${focus} />
      </label>
      <label class="check"><input name="remember" type="checkbox" defaultChecked />Stay signed in on this device</label>
      ${problem && html`<${Notice} tone="bad">${problem}<//>`}
      <button class="primary">Sign in</button>
      <p class="hint">
        <code>eigenstream token create</code> makes one. Looking takes the <code>read</code> scope; verdicts and
        settings take <code>admin</code>.
      </p>
    </form>
  </main>`;
}

const focus = (input) => input?.focus();
