import { Store, useStore } from "./store";

/** What follows the # in the address, as in #/sandboxes/ID/files?path=/etc. */
export interface Route {
  segments: string[];
  query: URLSearchParams;
}

function current(): Route {
  // Parsing as a URL resolves "." and "..", so each segment is safe to put in a request's path.
  const url = new URL(`${location.origin}/${location.hash.slice(2)}`);
  return { segments: url.pathname.split("/").filter(Boolean), query: url.searchParams };
}

export const route = new Store(current());
addEventListener("hashchange", () => (route.value = current()));

/**
 * Changes the address's query, where a page keeps what Back and a reload should bring back. An
 * empty value is left out. This adds no step to the browser's history.
 */
export function setQuery(changes: Record<string, string>): void {
  const query = { ...Object.fromEntries(route.value.query), ...changes };
  history.replaceState(null, "", withQuery(`#/${route.value.segments.join("/")}`, query));
  route.value = current();
}

/** Returns one value of the address's query, or "". */
export function useParameter(name: string): string {
  return useStore(route).query.get(name) ?? "";
}

/** Adds a query to a path. Empty values are left out. */
export function withQuery(path: string, query: Record<string, string>): string {
  const text = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return text ? `${path}?${text}` : path;
}
