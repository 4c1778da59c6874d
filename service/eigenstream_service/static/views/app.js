// The frame around every view, and the choice of view.
import { useEffect, useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { get, lostAt } from "../lib/api.js";
import { followEvents } from "../lib/events.js";
import * as format from "../lib/format.js";
import { html } from "../lib/html.js";
import { useQuery, watchConnection } from "../lib/query.js";
import { link, route } from "../lib/router.js";
import { needsSignIn, signOut, token } from "../lib/session.js";
import { useSignal } from "../lib/signal.js";
import { switchTheme, theme } from "../lib/theme.js";
import { Toast } from "../parts/action.js";
import { IconButton } from "../parts/icon.js";
import { Choices, pageTitle } from "../parts/layout.js";
import { Empty, Failure, Notice } from "../parts/states.js";
import { Fleet } from "./fleet.js";
import { Group } from "./group.js";
import { Groups } from "./groups.js";
import { Incident } from "./incident.js";
import { Incidents } from "./incidents.js";
import { SignIn } from "./sign-in.js";
import { Stream } from "./stream/stream.js";

const MOST_OPEN = 99;
const LOST_AFTER_MS = 10_000;
// For each section: its list, and the view of one item.
const SECTIONS = { streams: [Fleet, Stream], incidents: [Incidents, Incident], groups: [Groups, Group] };
const LOGO = new URL("../icon.svg", import.meta.url).href;

export function App() {
  return useSignal(needsSignIn) ? html`<${SignIn} logo=${LOGO} />` : html`<${Shell} />`;
}

const loadOpen = () =>
  watchConnection(get("v1/incidents", { state: "open", limit: MOST_OPEN }, LOST_AFTER_MS));

function Shell() {
  const { parts, params } = useSignal(route);
  const [section = "streams", name, tab] = parts;
  const main = useRef();
  const open = useQuery(loadOpen, []).data;
  const openCount = open?.incidents.length ? `${open.incidents.length}${open.next ? "+" : ""}` : "";
  useEffect(followEvents, []);
  useTitle(openCount);
  useLayoutEffect(() => {
    scrollTo(0, 0);
    main.current.focus({ preventScroll: true }); // the link that was followed is gone, and the focus with it
  }, [section, name]);
  return html`<${TopBar} section=${section} openCount=${openCount} />
    <main ref=${main} tabindex="-1" class="stack">
      <${Outage} />
      <${View} key=${JSON.stringify([section, name])} ...${{ section, name, tab, params }} />
    </main>
    <${Toast} />`;
}

function View({ section, ...props }) {
  const [error] = useErrorBoundary(reportError);
  if (error) return html`<${Failure} error=${error} />`;
  if (!Object.hasOwn(SECTIONS, section)) return html`<${Empty} title="Not found">There is no such page.<//>`;
  return html`<${SECTIONS[section][props.name == null ? 0 : 1]} ...${props} />`;
}

function useTitle(openCount) {
  const title = useSignal(pageTitle);
  useEffect(() => {
    document.title = `${openCount && `(${openCount}) `}${title && `${title} · `}Eigenstream`;
  }, [title, openCount]);
}

function TopBar({ section, openCount }) {
  const incidents = html`Incidents${openCount && html`<span class="count" title="Open now">${openCount}</span>`}`;
  const links = [
    ["Fleet", link([]), section === "streams"],
    [incidents, link(["incidents"]), section === "incidents"],
    ["Groups", link(["groups"]), section === "groups"],
  ];
  const isLost = useSignal(lostAt) != null;
  const otherTheme = useSignal(theme) === "dark" ? "light" : "dark";
  return html`<header class="top">
    <a class="brand" href=${link([])} aria-label="Eigenstream"><img src=${LOGO} alt="" /><span>Eigenstream</span></a>
    <${Choices} label="Sections" kind="sections" links=${links} />
    <div class="line end">
      <span class="pulse wide ${isLost ? "bad" : "good"}">${isLost ? "Offline" : "Live"}</span>
      <a class="wide muted" href="docs">API</a>
      <${IconButton} name="theme" label="Use the ${otherTheme} theme" onClick=${switchTheme} />
      ${useSignal(token) && html`<${IconButton} name="exit" label="Sign out" onClick=${signOut} />`}
    </div>
  </header>`;
}

function Outage() {
  const since = useSignal(lostAt);
  return (
    since != null &&
    html`<div class="outage">
      <${Notice} tone="bad">
        <b>Connection lost</b> at ${format.clock(since)}. What you see may be out of date. Trying again…
      <//>
    </div>`
  );
}
