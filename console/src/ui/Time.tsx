import { ago } from "../lib/format";

/** Shows how long ago `at` was. With `exact`, as in a log, shows the date and time. */
export function Time({ at, exact }: { at: string; exact?: boolean }) {
  const full = new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
  return (
    <time dateTime={at} title={full}>
      {exact ? full : ago(at)}
    </time>
  );
}
