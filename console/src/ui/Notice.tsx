import { Store, useStore } from "../lib/store";

const notice = new Store<{ text: string; tone: "good" | "bad" } | null>(null);
addEventListener("hashchange", clearNotice);

export function notify(text: string, tone: "good" | "bad" = "good"): void {
  notice.value = { text, tone };
}

export function clearNotice(): void {
  notice.value = null;
}

/** Shows the outcome of the last action until the next action, so that there is time to read it. */
export function Notice() {
  const shown = useStore(notice);
  return (
    <div role="status">
      {shown && (
        <div class={`notice ${shown.tone}`}>
          <span>{shown.text}</span>
          <button onClick={clearNotice}>Dismiss</button>
        </div>
      )}
    </div>
  );
}
