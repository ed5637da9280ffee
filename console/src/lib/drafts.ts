// Text that the user has typed and may need again. It lasts as long as the browser's tab.
const PREFIX = "space.draft.";

/** Returns the props of a field that starts with a draft, and keeps what is typed in it. */
export function draftProps(name: string, first = "") {
  return {
    defaultValue: sessionStorage.getItem(PREFIX + name) ?? first,
    onInput: (event: Event) => keepDraft(name, (event.target as HTMLInputElement).value),
  };
}

export function keepDraft(name: string, text: string | undefined): void {
  if (text === undefined) sessionStorage.removeItem(PREFIX + name);
  else sessionStorage.setItem(PREFIX + name, text);
}

export function forgetDrafts(): void {
  for (const item of Object.keys(sessionStorage))
    if (item.startsWith(PREFIX)) sessionStorage.removeItem(item);
}
