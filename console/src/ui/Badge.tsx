const TONES = {
  good: ["running", "ready", "succeeded", "allow", "created"],
  bad: ["failed", "publish_failed", "lost", "deny", "removed"],
  calm: ["paused", "suspended", "cordoned", "drained", "modified"],
  quiet: ["stopped", "terminated", "disabled", "canceled", "cancelled"],
};

/** Shows the state of any resource. A state that TONES does not list is shown as transitional. */
export function Badge({ state }: { state: string }) {
  const [tone] = Object.entries(TONES).find(([, states]) => states.includes(state)) ?? ["busy"];
  return <span class={`badge ${tone}`}>{state}</span>;
}
