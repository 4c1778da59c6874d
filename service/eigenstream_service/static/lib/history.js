// Loads a range of a stream's history, thinned by the server so that peaks survive.
import { get, streamPath } from "./api.js";

const RECENT_ROWS = 1500;
const SCORE_POINTS = 1500;
const EXPLAINED_POINTS = 500;
const EXPLAINED_CELLS = 4_000_000; // the server reads a range from its start, and stops at its limit
const HEAT_MAP_FEATURES = 16;

/** Spans in seconds. They end at the stream's latest row, so they also serve for a file of last year's rows. */
export const SPANS = { "15m": 900, "1h": 3600, "6h": 21_600, "24h": 86_400, "7d": 604_800 };

/** `from` and `to` are the first and last row of a zoom. Without them, `range` is a span, "all" or nothing. */
export async function loadHistory(name, { range, from, to, feature }, previous) {
  const path = streamPath(name);
  const stream = await get(path);
  const end = Math.min(stream.rows_scored, to == null ? Infinity : to + 1);
  const stamp = [stream.created_at, end, stream.version].join();
  if (previous?.stamp === stamp) return previous;
  const wanted = from == null ? await startOf(path, range) : { from_row: from };
  const scores = await getKept(`${path}/scores`, { ...wanted, to_row: end, points: SCORE_POINTS });
  if (!stream.version || !scores.row.length) return { stamp, scores };
  return { stamp, scores, ...(await explain(path, stream, scores.row[0], end, feature)) };
}

async function startOf(path, range) {
  if (range === "all") return {};
  if (!Object.hasOwn(SPANS, range)) return { from_row: -RECENT_ROWS };
  const [latest] = (await get(`${path}/scores`, { from_row: -1 })).timestamp;
  return latest == null ? {} : { start: Math.max(0, latest - SPANS[range]) };
}

async function explain(path, stream, first, end, feature) {
  const [oldest = end] = (await get(`${path}/rows`, { limit: 1 })).row; // readings expire before scores
  const from_row = Math.max(first, oldest, end - Math.floor(EXPLAINED_CELLS / stream.features.length));
  if (from_row >= end) return {};
  const params = { from_row, to_row: end, points: EXPLAINED_POINTS };
  const explanation = await getKept(`${path}/explanation`, { ...params, top: HEAT_MAP_FEATURES });
  const found = { explanation, explainedFrom: from_row > first ? from_row : undefined };
  if (!stream.features.includes(feature) || explanation.features.includes(feature)) return found;
  return { ...found, extra: await getKept(`${path}/explanation`, { ...params, feature }).catch(ifUnknown) };
}

/** A feature may be newer than the snapshot. */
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

export const columnOf = (matrix, place) => matrix.map((row) => row[place]);

/** The features of an explanation, each with its columns and its share of the error, the largest first. */
export function rankFeatures(page) {
  const features = page.features.map((name, place) => {
    const [observed, expected, errors] = [page.observed, page.expected, page.errors].map((matrix) =>
      columnOf(matrix, place),
    );
    return { name, page, observed, expected, errors, total: errors.reduce((sum, each) => sum + each, 0) };
  });
  const total = features.reduce((sum, each) => sum + each.total, 0) || 1;
  return features.map((each) => ({ ...each, share: each.total / total })).sort((a, b) => b.total - a.total);
}
