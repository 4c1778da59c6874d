// Light or dark: the system's choice, until the user makes one.
import { signal } from "./signal.js";

const KEY = "eigenstream.theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const colors = new Map();

export const theme = signal();

function apply() {
  const name = localStorage.getItem(KEY) ?? (systemIsDark.matches ? "dark" : "light");
  document.documentElement.style.colorScheme = name;
  colors.clear();
  theme.set(name);
}

export function switchTheme() {
  localStorage.setItem(KEY, theme.get() === "dark" ? "light" : "dark");
  apply();
}

/** A colour of base.css as a canvas can take it. */
export function color(name, opacity = 1) {
  if (!colors.has(name)) {
    const probe = document.body.appendChild(document.createElement("i"));
    probe.style.color = `var(--${name})`;
    colors.set(
      name,
      getComputedStyle(probe)
        .color.match(/[\d.]+/g)
        .slice(0, 3)
        .join(" "),
    );
    probe.remove();
  }
  return `rgb(${colors.get(name)} / ${opacity})`;
}

systemIsDark.addEventListener("change", apply);
apply();
