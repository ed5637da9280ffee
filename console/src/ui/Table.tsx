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
  /** The field that identifies a row. It can be left out if the rows never move. */
  rowKey?: keyof T;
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
          {rows.map((row, index) => (
            <tr key={rowKey ? row[rowKey] : index}>
              {Object.entries(columns).map(([heading, cell]) => (
                <td data-heading={heading}>{cell(row)}</td>
              ))}
              {actions && <td class="actions">{actions(row)}</td>}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** A self-refreshing table of a list that the API sends whole. */
export function ListTable<T>({ path, ...table }: Props<T> & { path: string }) {
  const query = useQuery(path, () => api().get<T[]>(path));
  return <Loaded query={query}>{(rows) => <Table {...table} rows={rows} />}</Loaded>;
}

const PAGE_ROWS = 100;

/** A self-refreshing table of one of the API's paged lists. */
export function PagedTable<T>({ path, ...table }: Props<T> & { path: string }) {
  // The row count is not part of the query's key, so that rows stay visible while more are loaded.
  const count = useRef(PAGE_ROWS);
  const query = useQuery(path, () => api().list<T>(path, { limit: count.current }));
  return (
    <Loaded query={query}>
      {(page) => (
        <>
          <Table {...table} rows={page.data} />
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
