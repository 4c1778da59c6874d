// Buttons that change something, and the message that says how it went.
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { html } from "../lib/html.js";
import { signal, useSignal } from "../lib/signal.js";
import { IconButton } from "./icon.js";

const SHOWN_MS = 5000;
const message = signal(null);

/** Do the work, and show `done` or the reason for its failure. */
export async function perform(work, done) {
  try {
    const response = await work();
    const queued = response?.status === 202 && "Queued. It takes effect after the rows that are waiting.";
    message.set(done ? { text: queued || done } : null);
  } catch (error) {
    message.set({ text: error.message, isFailure: true });
  }
}

export function Toast() {
  const shown = useSignal(message);
  const close = () => message.set(null);
  useEffect(() => {
    const timer = shown && !shown.isFailure && setTimeout(close, SHOWN_MS);
    return () => clearTimeout(timer);
  }, [shown]);
  return html`<div role="status">
    ${
      shown &&
      html`<div class="toast ${shown.isFailure ? "bad" : "good"}">
      <span>${shown.text}</span><${IconButton} name="close" label="Dismiss" onClick=${close} />
    </div>`
    }
  </div>`;
}

/** With a `question`, the button asks first. */
export function Action({ label, work, done, question, ...rest }) {
  const [step, setStep] = useState("idle");
  const run = async () => {
    setStep("busy");
    await perform(work, done);
    setStep("idle");
  };
  const onClick = () => step === "idle" && (question ? setStep("asking") : run());
  const onAnswer = (isYes) => (isYes ? run() : setStep("idle"));
  return html`<button type="button" aria-busy=${step === "busy"} onClick=${onClick} ...${rest}>${label}</button>
    ${step === "asking" && html`<${Confirm} label=${label} question=${question} onAnswer=${onAnswer} />`}`;
}

export function Confirm({ label, question, onAnswer }) {
  const dialog = useRef();
  useLayoutEffect(() => dialog.current.showModal(), []); // before the next key is pressed, not after a paint
  const onClose = () => onAnswer(dialog.current.returnValue === "yes");
  return html`<dialog ref=${dialog} aria-label=${label} onClose=${onClose}>
    <h2>${label}?</h2>
    <p>${question}</p>
    <div class="line end">
      <button type="button" onClick=${() => dialog.current.close()}>Cancel</button>
      <button type="button" class="primary" onClick=${() => dialog.current.close("yes")}>${label}</button>
    </div>
  </dialog>`;
}
