import { bytes, counted, visible } from "../lib/format";
import { useQuery } from "../lib/query";
import { useParameter } from "../lib/route";
import { Loaded } from "../ui/Loaded";
import { Table } from "../ui/Table";
import { Time } from "../ui/Time";
import { EntryActions, type EntryProps } from "./actions";

const PAGE_ROWS = 200;

function Pages({ disk, entry, page, total }: EntryProps & { page: number; total: number }) {
  const last = Math.max(Math.ceil(total / PAGE_ROWS), 1);
  const link = (text: string, to: number) =>
    to !== page &&
    to >= 1 &&
    to <= last && <a href={disk.linkTo(entry.path, String(to))}>{text}</a>;
  if (last === 1 && page === 1) return null;
  return (
    <nav class="pills" aria-label="Pages">
      <span class="muted">
        Page {page} of {last}, with {counted(total, "item")} in all
      </span>
      {link("First", 1)}
      {link("Previous", page - 1)}
      {link("Next", page + 1)}
      {link("Last", last)}
    </nav>
  );
}

export function Folder({ disk, entry: folder }: EntryProps) {
  const page = Math.max(parseInt(useParameter("page")) || 1, 1);
  const query = useQuery(
    `${disk.user}:${page}:${folder.path}`,
    () => disk.files.listPage(folder.path, { offset: (page - 1) * PAGE_ROWS, limit: PAGE_ROWS }),
    "after-actions",
  );
  return (
    <Loaded query={query}>
      {({ entries, total }) => (
        <>
          <Pages disk={disk} entry={folder} page={page} total={total} />
          <Table
            label="Files"
            rows={entries}
            empty={total > 0 ? "This page is past the folder's end." : "This folder is empty."}
            rowKey="path"
            columns={{
              Name: (entry) => (
                <>
                  <a href={disk.linkTo(entry.path)}>
                    {visible(entry.name) + (entry.file_type === "directory" ? "/" : "")}
                  </a>
                  {entry.symlink_target && (
                    <span class="muted"> → {visible(entry.symlink_target)}</span>
                  )}
                </>
              ),
              Size: (entry) => entry.file_type === "file" && bytes(entry.size_bytes),
              Mode: (entry) => <code>{(entry.mode & 0o7777).toString(8).padStart(3, "0")}</code>,
              Modified: (entry) => <Time at={entry.modified_at} />,
            }}
            actions={(entry) => <EntryActions disk={disk} entry={entry} />}
          />
        </>
      )}
    </Loaded>
  );
}
