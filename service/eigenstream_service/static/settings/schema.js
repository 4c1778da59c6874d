// Reads the settings' JSON Schema into the few shapes that the form knows.

export function settingsSchema({ paths, components: { schemas } }) {
  const resolved = ({ $ref, ...rest }) => ({ ...schemas[$ref?.split("/").at(-1)], ...rest });

  /** Adds `choices`, the alternatives other than null, and `isNullable`. A lone alternative is merged in. */
  function simplify(given) {
    const schema = resolved(given);
    const all = (schema.anyOf ?? [schema]).map(resolved);
    const choices = all.filter(({ type }) => type !== "null");
    const merged = {
      ...(choices.length === 1 && choices[0]),
      ...schema,
      choices,
      isNullable: choices.length < all.length,
    };
    const { properties, additionalProperties: values, items } = merged;
    return {
      ...merged,
      properties:
        properties &&
        Object.fromEntries(Object.entries(properties).map(([name, each]) => [name, simplify(each)])),
      values: typeof values === "object" ? simplify(values) : undefined,
      items: items && simplify(items),
    };
  }

  return simplify(paths["/v1/streams/{stream}"].put.requestBody.content["application/json"].schema);
}

/** What was typed, as the value that it means. The service judges it, and says what is wrong with it. */
export function parseTyped(text, schema) {
  if (schema.type === "string") return text;
  const trimmed = text.trim();
  if (!trimmed) return schema.isNullable ? null : schema.default;
  try {
    // 1e999 would be sent as null, which turns a setting off.
    return JSON.parse(trimmed, (_, value) => (Math.abs(value) === Infinity ? trimmed : value));
  } catch {
    return trimmed;
  }
}

export const asTyped = (value) =>
  value == null ? "" : typeof value === "string" ? value : JSON.stringify(value);
