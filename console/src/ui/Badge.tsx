const TONES = {
  good: ["running", "ready", "succeeded", "allow", "created"],
  bad: ["failed", "publish_failed", "lost", "deny", "removed"],
  calm: ["paused", "suspended", "cordoned", "drained", "modified"],
  quiet: ["stopped", "terminated", "disabled", "canceled", "cancelled"],
};

/** A state of any resource. One that is not listed is on its way to another. */
export function Badge({ state }: { state: string }) {
  const [tone] = Object.entries(TONES).find(([, states]) => states.includes(state)) ?? ["busy"];
  return <span class={`badge ${tone}`}>{state}</span>;
}
