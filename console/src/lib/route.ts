import { Store } from "./store";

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

export function withQuery(path: string, query: Record<string, string>): string {
  return `${path}${path.includes("?") ? "&" : "?"}${new URLSearchParams(query).toString()}`;
}
