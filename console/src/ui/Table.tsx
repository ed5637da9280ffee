import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import { api } from "../api/client";
import { refresh, useQuery } from "../lib/query";
import { Button } from "./Button";
import { Empty, Loaded } from "./Loaded";

type Cell<T> = (row: T) => ComponentChildren;

interface Props<T> {
  label: string;
  empty: string;
  rowKey: keyof T;
  /** Maps each column's heading to the function that renders its cells. */
  columns: Record<string, Cell<T>>;
  actions?: Cell<T>;
}

export function Table<T>(props: Props<T> & { rows: T[] }) {
  const { label, empty, rowKey, columns, actions, rows } = props;
  if (rows.length === 0) return <Empty>{empty}</Empty>;
  return (
    <div class="card scrolls">
      <table aria-label={label}>
        <thead>
          <tr>
            {Object.keys(columns).map((heading) => (
              <th scope="col">{heading}</th>
            ))}
            {actions && <th scope="col" aria-label="Actions" />}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={row[rowKey]}>
              {Object.values(columns).map((cell) => (
                <td>{cell(row)}</td>
              ))}
              {actions && <td class="actions">{actions(row)}</td>}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

const PAGE_ROWS = 100;

/** A self-refreshing table of one of the API's paged lists. `keep` filters the loaded rows. */
export function PagedTable<T>(props: Props<T> & { path: string; keep?: (row: T) => boolean }) {
  const { path, keep = () => true, ...table } = props;
  // The row count is not part of the query's key, so that rows stay visible while more are loaded.
  const count = useRef(PAGE_ROWS);
  const query = useQuery(path, () => api().list<T>(path, { limit: count.current }));
  return (
    <Loaded query={query}>
      {(page) => (
        <>
          <Table {...table} rows={page.data.filter(keep)} />
          {page.next_cursor && (
            <Button
              label="Show more"
              onClick={() => {
                count.current += PAGE_ROWS;
                refresh();
              }}
            />
          )}
        </>
      )}
    </Loaded>
  );
}
