import { ago } from "../lib/format";

interface Props {
  at: string;
  /** Shows the time of day, as a log does, with the date unless that is today. */
  exact?: boolean;
}

/** Shows how long ago `at` was. */
export function Time({ at, exact }: Props) {
  const date = new Date(at);
  const full = date.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
  const isToday = date.toDateString() === new Date().toDateString();
  return (
    <time dateTime={at} title={full}>
      {!exact ? ago(at) : isToday ? date.toLocaleTimeString() : full}
    </time>
  );
}
