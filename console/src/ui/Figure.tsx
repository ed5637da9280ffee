import type { ComponentChildren } from "preact";
import type { Tone } from "./Badge";

interface Props {
  label: string;
  value: ComponentChildren;
  note?: ComponentChildren;
  /** The colour of the note. */
  tone?: Tone | undefined;
  /** How much of a limit is in use, from 0 to 1. */
  share?: number | undefined;
}

/** One number, for a row of class "figures". */
export function Figure({ label, value, note, tone = "quiet", share }: Props) {
  return (
    <figure class="card" aria-label={label}>
      <figcaption>{label}</figcaption>
      <strong>{value}</strong> <small class={tone}>{note}</small>
      {share !== undefined && <meter aria-label={label} value={share} />}
    </figure>
  );
}
