import type { Checkpoint, SandboxInfo, Schemas } from "space-sdk";
import { api } from "../api/client";
import { pathOf } from "../api/sandboxes";
import { bytes } from "../lib/format";
import { useQuery } from "../lib/query";
import { Badge } from "../ui/Badge";
import { Loaded } from "../ui/Loaded";
import { Table } from "../ui/Table";
import { linkToFile } from "./Files";

export function ChangedFiles({
  sandbox,
  snapshot,
}: {
  sandbox: SandboxInfo;
  snapshot: Checkpoint;
}) {
  const url = `${pathOf(sandbox)}/snapshots/${snapshot.id}/changes`;
  // Loaded once and not polled, because each comparison boots a guest.
  return (
    <Loaded query={useQuery(url, () => api().get<Schemas["SnapshotChanges"]>(url), "once")}>
      {({ files, total }) => (
        <>
          {total > files.length && (
            <p class="muted">
              The first {files.length} of {total}.
            </p>
          )}
          <Table
            label="Changed files"
            rows={files}
            empty="No file has changed."
            rowKey="path"
            columns={{
              Path: ({ path, kind }) =>
                kind === "removed" ? path : <a href={linkToFile(sandbox, path)}>{path}</a>,
              Change: (file) => <Badge state={file.kind} />,
              Size: (file) => (file.file_type === "file" ? bytes(file.size_bytes) : file.file_type),
            }}
          />
        </>
      )}
    </Loaded>
  );
}
