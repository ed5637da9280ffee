// Text that the user has typed and may need again. It lasts as long as the browser's tab.
const PREFIX = "space.draft.";

export function draftOf(name: string): string | undefined {
  return sessionStorage.getItem(PREFIX + name) ?? undefined;
}

export function keepDraft(name: string, text: string | undefined): void {
  if (text === undefined) sessionStorage.removeItem(PREFIX + name);
  else sessionStorage.setItem(PREFIX + name, text);
}

export function forgetDrafts(): void {
  for (const item of Object.keys(sessionStorage))
    if (item.startsWith(PREFIX)) sessionStorage.removeItem(item);
}
