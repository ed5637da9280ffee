import Anser from "anser";
import type { ComponentChildren } from "preact";
import type { Query } from "../lib/query";

/** Shows an error. It may quote a program's output, whose colour codes are dropped. */
export function Problem({ message }: { message: string | null | undefined }) {
  return message ? (
    <p class="problem" role="alert">
      {Anser.ansiToText(message)}
    </p>
  ) : null;
}

export function Empty({ children }: { children: ComponentChildren }) {
  return <p class="empty">{children}</p>;
}

interface Props<T> {
  query: Query<T>;
  children: (data: T) => ComponentChildren;
}

/** Renders a query's data. If a reload fails, the last data stays visible below the error. */
export function Loaded<T>({ query: { data, error }, children }: Props<T>) {
  return (
    <>
      <Problem message={error} />
      {data !== undefined ? children(data) : !error && <p class="empty loading">Loading…</p>}
    </>
  );
}
