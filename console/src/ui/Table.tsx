import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import { list } from "../api/client";
import { refresh, useQuery } from "../lib/query";
import { Button } from "./Button";
import { Empty, Loaded } from "./Loaded";

type Cell<T> = (row: T) => ComponentChildren;

interface Props<T> {
  label: string;
  empty: string;
  rowKey: keyof T;
  /** By heading. */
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

/** A live table of one of the API's paged lists. `keep` narrows what has been loaded. */
export function PagedTable<T>(props: Props<T> & { path: string; keep?: (row: T) => boolean }) {
  const { path, keep = () => true, ...table } = props;
  // Not in the query's key, so that the rows stay while more are loaded.
  const count = useRef(PAGE_ROWS);
  const query = useQuery(path, () => list<T>(path, count.current));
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
