import type { ComponentChildren } from "preact";
import type { Query } from "../lib/query";

export function Problem({ message }: { message: string | null | undefined }) {
  return message ? (
    <p class="problem" role="alert">
      {message}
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
