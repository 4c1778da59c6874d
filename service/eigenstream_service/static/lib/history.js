// Loads a range of a stream's history, thinned by the server so that peaks survive.
import { get, streamPath } from "./api.js";

const RECENT_ROWS = 1200;
const SCORE_POINTS = 1500;
const EXPLAINED_POINTS = 400;
const EXPLAINED_CELLS = 4_000_000; // the server reads a range from its start, and stops at its limit
const HEAT_MAP_FEATURES = 14;
const WARM_UP_ROWS = 200;

/** Spans in seconds. They end at the stream's latest row, so they also serve for a file of last year's rows. */
export const SPANS = { "15m": 900, "1h": 3600, "6h": 21_600, "24h": 86_400, "7d": 604_800 };

/**
 * `from` and `to` are the first and last row of a zoom. Without them, `range` is a span, "all" or nothing.
 * The features with the most error are explained, and those in `named` whatever their error.
 */
export async function loadHistory(name, { range, from, to, named }, previous) {
  const path = streamPath(name);
  const stream = await get(path);
  const end = Math.min(stream.rows_scored, to == null ? Infinity : to + 1);
  const stamp = [stream.created_at, end, stream.version].join();
  if (previous?.stamp === stamp) return previous;
  const wanted = from == null ? await startOf(path, range) : { from_row: from };
  const scores = await getKept(`${path}/scores`, { ...wanted, to_row: end, points: SCORE_POINTS });
  if (!scores.row.length) return { stamp, scores };
  if (!stream.version || (stream.state === "warming_up" && scores.score.every((each) => each == null))) {
    return { stamp, scores, readings: await get(`${path}/rows`, { from_row: -WARM_UP_ROWS }) };
  }
  return { stamp, scores, latest: stream.score, ...(await explain(path, stream, scores.row[0], end, named)) };
}

async function startOf(path, range) {
  if (range === "all") return {};
  if (!Object.hasOwn(SPANS, range)) return { from_row: -RECENT_ROWS };
  const [latest] = (await get(`${path}/scores`, { from_row: -1 })).timestamp;
  return latest == null ? {} : { start: Math.max(0, latest - SPANS[range]) };
}

async function explain(path, stream, first, end, named) {
  const [oldest = end] = (await get(`${path}/rows`, { limit: 1 })).row; // readings expire before scores
  const start = Math.max(first, oldest, end - Math.floor(EXPLAINED_CELLS / stream.features.length));
  if (start >= end) return { features: [] };
  const params = evenParts(start, end);
  const page = await getKept(`${path}/explanation`, { ...params, top: HEAT_MAP_FEATURES });
  const feature = named.filter((name) => stream.features.includes(name) && !page.features.includes(name));
  const more =
    feature.length && (await getKept(`${path}/explanation`, { ...params, feature }).catch(ifUnknown));
  const features = [page, more].filter((each) => each?.row?.length).flatMap(featuresOf);
  return {
    features: features.sort((a, b) => b.weight - a.weight),
    explainedFrom: start > first ? start : undefined,
  };
}

/** The parts keep their edges while the range slides, or each refresh would pick other rows and flicker. */
function evenParts(start, end) {
  const size = Math.ceil((end - start) / EXPLAINED_POINTS);
  const from_row = Math.ceil(start / size) * size;
  return { from_row, to_row: end, points: Math.ceil((end - from_row) / size) };
}

/** A feature may be ignored by the settings, or be newer than the snapshot. */
function ifUnknown(error) {
  if (error.status !== 422) throw error;
}

/** What is left of a range whose start has expired. */
async function getKept(path, params) {
  try {
    return await get(path, params);
  } catch (error) {
    if (error.status !== 410) throw error;
    return get(path, { ...params, from_row: undefined });
  }
}

/** A page of readings, evidence or explanation as one object for each feature, with that feature's columns. */
export function featuresOf(page) {
  return page.features.map((name, place) => {
    const column = (matrix) => page.row.map((_, row) => matrix?.[row][place] ?? null);
    const [observed, expected, errors] = [page.observed ?? page.rows, page.expected, page.errors].map(column);
    // Errors are logarithmic. A high power lets a short fault outweigh a long stretch of noise.
    return {
      name,
      page,
      observed,
      expected,
      errors,
      weight: errors.reduce((sum, each) => sum + each ** 4, 0),
    };
  });
}
