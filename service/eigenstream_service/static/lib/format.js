// Numbers and times as text. Times are in the browser's zone.
const NOTHING = "–";
const UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["min", 60],
  ["s", 1],
];
const MULTIPLES = [
  ["T", 1e12],
  ["G", 1e9],
  ["M", 1e6],
];

export const count = (value) => value.toLocaleString("en-US");
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
export const bytes = (size) => (size < 1e6 ? `${Math.ceil(size / 1e3)} kB` : `${(size / 1e6).toFixed(1)} MB`);
export const degrees = (angle) => (angle == null ? NOTHING : `${angle.toFixed(angle < 10 ? 1 : 0)}°`);

export function number(value, digits = 3) {
  if (!Number.isFinite(value)) return NOTHING;
  const size = Math.abs(value);
  if (size === 0) return "0";
  if (size < 1e-4 || size >= 1e15) return value.toExponential(digits - 1).replace(/\.?0*e\+?/, "e");
  const [suffix, multiple] = MULTIPLES.find(([, each]) => size >= each) ?? ["", 1];
  const wholeDigits = Math.floor(Math.log10(size / multiple)) + 1;
  const maximumSignificantDigits = Math.max(digits, wholeDigits);
  // A rounded value keeps its last zeros, so that 0.370 lines up with 0.261. An exact one needs none.
  const isExact = Number(value.toPrecision(maximumSignificantDigits)) === Number(value.toPrecision(14));
  const minimumSignificantDigits = isExact ? 1 : maximumSignificantDigits;
  return (
    (value / multiple).toLocaleString("en-US", { minimumSignificantDigits, maximumSignificantDigits }) +
    suffix
  );
}

/** With as many digits as it takes to tell the values apart, such as 1,000.02 from 1,000.07. */
export function distinct(values, spare = 0) {
  const size = Math.max(...values.map(Math.abs));
  const gap = Math.abs(values[1] - values[0]);
  const needed = gap > 0 ? Math.floor(Math.log10(size)) - Math.floor(Math.log10(gap)) + 1 + spare : 0;
  return values.map((value) => number(value, Math.min(Math.max(needed, 3), 15)));
}

/** A score under the threshold never reads as 1.00. */
export function score(value) {
  if (!Number.isFinite(value)) return NOTHING;
  return value < 10 ? (value < 1 ? Math.min(value, 0.99) : value).toFixed(2) : number(value);
}

export function duration(seconds) {
  const whole = Math.max(0, Math.round(seconds));
  const place = UNITS.findIndex(([, size]) => whole >= size);
  if (place < 0) return "0 s";
  const [[unit, size], next] = UNITS.slice(place);
  const [first, rest] = [Math.floor(whole / size), next ? Math.floor((whole % size) / next[1]) : 0];
  return rest && first < 10 ? `${first} ${unit} ${rest} ${next[0]}` : `${count(first)} ${unit}`;
}

export const ago = (seconds) => (seconds < 3 ? "just now" : `${duration(seconds)} ago`);

const formatter = (options) => {
  let format; // built on first use, as each takes milliseconds
  return (time) => {
    const date = new Date(time * 1000);
    if (time == null || Number.isNaN(date.getTime())) return NOTHING;
    return (format ??= new Intl.DateTimeFormat("en-GB", options)).format(date);
  };
};
const CLOCK = { hour: "2-digit", minute: "2-digit", second: "2-digit" };
const DAY = { day: "numeric", month: "short", year: "numeric" };

export const clock = formatter(CLOCK);
export const dateTime = formatter({ ...DAY, ...CLOCK });
export const dayAndMinute = formatter({ ...DAY, ...CLOCK, year: undefined, second: undefined });
export const zonedDateTime = formatter({ ...DAY, ...CLOCK, timeZoneName: "short" });

/** `half_life_rows` as "Half life rows". */
export const words = (name) => name.replaceAll("_", " ").replace(/^./, (first) => first.toUpperCase());

const MODELS = {
  pca: "PCA",
  kernel_pca: "Kernel PCA",
  ica: "ICA",
  cca: "CCA",
  conv_autoencoder: "Convolutional autoencoder",
  tsne: "t-SNE",
};
export const modelName = (name) => MODELS[name] ?? words(name);

/** A long series keeps what tells it from its siblings: `cpu_seconds_total{mode="idle"}` is `cpu_seconds{idle}`. */
export const shortName = (name) =>
  name.length <= 32 ? name : name.replace("_total{", "{").replace(/([{,])[\w.]+="([^"]*)"/g, "$1$2");
