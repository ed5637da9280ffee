const TONES = {
  good: ["running", "ready", "succeeded", "allow", "created", "available", "enabled"],
  bad: ["failed", "lost", "deny", "removed", "outdated"],
  calm: ["paused", "suspended", "cordoned", "drained", "modified", "attached", "public"],
  quiet: ["stopped", "terminated", "disabled", "cancelled", "private", "fork"],
};

export type Tone = keyof typeof TONES | "busy";

/** Shows the state of any resource. A state that TONES does not list is shown as transitional. */
export function Badge({ state, tone }: { state: string; tone?: Tone }) {
  const [usual] = Object.entries(TONES).find(([, states]) => states.includes(state)) ?? ["busy"];
  return <span class={`badge ${tone ?? usual}`}>{state}</span>;
}
