// Keeps a view's data fresh.
import { useLayoutEffect, useState } from "preact/hooks";
import { lostAt, now, revision } from "./api.js";

const POLL_MS = 2000;
const SOONEST_MS = 400;
const REST_PER_WORK = 4; // a slow query is repeated less often, so that open pages cannot swamp the service
const LONGEST_REST_MS = 20_000;

/**
 * Run `load` now, whenever `keys` change, and then every `everyMs` while the page is visible.
 * `load` is given its previous result for the same keys. After a failure or a change of keys, the old data
 * stays until there is new, with `error` or `isStale` set.
 */
export function useQuery(load, keys, everyMs = POLL_MS) {
  const key = JSON.stringify(keys);
  const [state, setState] = useState({});
  useLayoutEffect(() => poll(load, everyMs, (news) => setState((old) => ({ ...old, ...news, key }))), [key]);
  const isStale = state.key !== key;
  return { data: state.data, error: isStale ? undefined : state.error, isStale };
}

function poll(load, everyMs, report) {
  let data, timer, earliest, isBusy, isWanted, isOver;
  let tookMs = 0;

  async function run() {
    [isBusy, isWanted] = [true, false];
    const started = performance.now();
    const news = await attempt(() => load(data));
    if (isOver) return;
    data = news.data ?? data;
    // What was loaded for other keys must not pass for the answer to these.
    report({ ...news, data });
    const ended = performance.now();
    const restMs = REST_PER_WORK * Math.min(ended - started, tookMs); // one slow reply is only a hiccup
    tookMs = news.error?.isOutage ? 0 : ended - started;
    earliest = ended + Math.min(Math.max(SOONEST_MS, restMs), LONGEST_REST_MS);
    isBusy = false;
    schedule(isWanted ? 0 : news.error?.isOutage ? POLL_MS : everyMs);
  }

  function schedule(delayMs) {
    clearTimeout(timer);
    if (isBusy) isWanted = true;
    else if (!document.hidden) timer = setTimeout(run, Math.max(delayMs, earliest - performance.now()));
  }

  const unsubscribe = revision.subscribe(() => schedule(0));
  run();
  return () => {
    isOver = true;
    clearTimeout(timer);
    unsubscribe();
  };
}

async function attempt(load) {
  try {
    const data = await load();
    return { data, error: undefined };
  } catch (error) {
    if (error.status === undefined) reportError(error);
    return { error };
  }
}

/** Wrap the one query that is always running, so that its fate tells whether the service is there. */
export async function watchConnection(reply) {
  try {
    const data = await reply;
    lostAt.set(null);
    return data;
  } catch (error) {
    lostAt.set(error.isOutage ? (lostAt.get() ?? now()) : null);
    throw error;
  }
}
