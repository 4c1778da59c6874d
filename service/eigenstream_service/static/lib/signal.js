// A value that lives outside the components, and redraws those that use it.
import { useLayoutEffect, useState } from "preact/hooks";

export function signal(value) {
  const listeners = new Set();
  return {
    get: () => value,
    set(next) {
      if (Object.is(next, value)) return;
      value = next;
      for (const listener of [...listeners]) listener(next);
    },
    subscribe(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
  };
}

export function useSignal(source) {
  const [, redraw] = useState();
  useLayoutEffect(() => source.subscribe(() => redraw({})), [source]);
  return source.get();
}
