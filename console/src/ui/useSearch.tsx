import { setQuery, useParameter } from "../lib/route";

/** Returns a search box and its text, which is kept in the address. */
export function useSearch() {
  const typed = useParameter("search");
  return {
    text: typed.trim(),
    box: (
      <input
        type="search"
        aria-label="Search"
        placeholder="Search"
        value={typed}
        onInput={(event) => setQuery({ search: event.currentTarget.value })}
      />
    ),
  };
}
