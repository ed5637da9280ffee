import { useState } from "preact/hooks";

/** Returns a search box, and a function that tests whether any given word contains its text. */
export function useSearch() {
  const [text, setText] = useState("");
  const wanted = text.trim().toLowerCase();
  return {
    isActive: wanted !== "",
    finds: (...words: unknown[]) => words.join(" ").toLowerCase().includes(wanted),
    box: (
      <input
        type="search"
        aria-label="Search"
        placeholder="Search"
        onInput={(event) => setText(event.currentTarget.value)}
      />
    ),
  };
}
