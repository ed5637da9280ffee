import { ago } from "../lib/format";

/** Says how long ago, unless the exact time matters, as in a log. */
export function Time({ at, exact }: { at: string; exact?: boolean }) {
  const full = new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
  return (
    <time dateTime={at} title={full}>
      {exact ? full : ago(at)}
    </time>
  );
}
