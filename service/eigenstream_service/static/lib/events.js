// Listens to /v1/events, so that an incident shows at once. EventSource could not send the token in a header.
import { noteChange, request } from "./api.js";

const RETRY_MS = 3000;

/** Listen until the returned function is called. A hidden page lets go: browsers allow six connections a host. */
export function followEvents() {
  let connection;
  const connect = () => {
    connection?.abort();
    connection = new AbortController();
    if (!document.hidden) listen(connection.signal);
  };
  const onVisibility = () => {
    connect();
    noteChange();
  };
  connect();
  document.addEventListener("visibilitychange", onVisibility);
  return () => {
    document.removeEventListener("visibilitychange", onVisibility);
    connection.abort();
  };
}

async function listen(signal) {
  while (!signal.aborted) {
    await read(signal).catch(() => {}); // polling goes on meanwhile, and reports an outage
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

/** An event only prompts the views to ask again, so one that is missed costs no more than a poll's delay. */
async function read(signal) {
  const response = await request("v1/events", { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let chunk; !(chunk = await reader.read()).done;) {
    if (/^event: ?(opened|resolved)/m.test(chunk.value)) noteChange();
  }
}
