import { useEffect, useRef } from "preact/hooks";
import type { FileInfo, SandboxInfo } from "space-sdk";
import { handleOf } from "../api/client";
import { download, listFolder, upload } from "../api/files";
import { bytes } from "../lib/format";
import { refresh, useQuery } from "../lib/query";
import { route, withQuery } from "../lib/route";
import { useStore } from "../lib/store";
import { ActionButton, Button } from "../ui/Button";
import { DialogButton } from "../ui/Dialog";
import { Field, type Values } from "../ui/Form";
import { Loaded } from "../ui/Loaded";
import { Table } from "../ui/Table";
import { Time } from "../ui/Time";
import { FilePreview } from "./FilePreview";

interface Props {
  sandbox: SandboxInfo;
  entry: FileInfo;
}

export function linkToFile(sandbox: SandboxInfo, path: string): string {
  return withQuery(`#/sandboxes/${sandbox.id}/files`, { path });
}

function Breadcrumbs({ sandbox, path }: { sandbox: SandboxInfo; path: string }) {
  const trail = useRef<HTMLElement>(null);
  // Opening a folder removes the focused link from the page, so move the focus to the breadcrumbs.
  useEffect(() => {
    if (document.activeElement === document.body) trail.current?.focus();
  }, [path]);
  const names = path.split("/").filter(Boolean);
  return (
    <nav ref={trail} class="breadcrumbs" aria-label="Path" tabIndex={-1}>
      <a href={linkToFile(sandbox, "/")}>Root</a>
      {names.map((name, index) => (
        <a href={linkToFile(sandbox, `/${names.slice(0, index + 1).join("/")}`)}>{name}</a>
      ))}
    </nav>
  );
}

function Upload({ sandbox, entry }: Props) {
  const submit = async (values: Values) => {
    for (const file of values.getAll("files")) await upload(sandbox, entry.path, file as File);
  };
  return (
    <DialogButton label="Upload" title={`Upload to ${entry.path}`} submit={submit}>
      <Field
        label="Files"
        name="files"
        type="file"
        hint="A file of the same name is replaced."
        multiple
        required
      />
    </DialogButton>
  );
}

function Folder({ sandbox, entry: { path } }: Props) {
  // The listing is never polled: a file request counts as activity, and would keep an idle sandbox
  // awake.
  return (
    <Loaded query={useQuery(path, () => listFolder(sandbox, path), "after-actions")}>
      {(entries) => (
        <Table
          label="Files"
          rows={entries}
          empty="This folder is empty."
          rowKey="path"
          columns={{
            Name: (entry) => (
              <>
                <a href={linkToFile(sandbox, entry.path)}>
                  {entry.file_type === "directory" ? `${entry.name}/` : entry.name}
                </a>
                {entry.symlink_target && <span class="muted"> → {entry.symlink_target}</span>}
              </>
            ),
            Size: (entry) => entry.file_type === "file" && bytes(entry.size_bytes),
            Mode: (entry) => <code>{(entry.mode & 0o7777).toString(8).padStart(3, "0")}</code>,
            Modified: (entry) => <Time at={entry.modified_at} />,
          }}
        />
      )}
    </Loaded>
  );
}

export function Files({ sandbox }: { sandbox: SandboxInfo }) {
  // A relative path starts at the working folder.
  const path = useStore(route).query.get("path") ?? ".";
  const query = useQuery(
    path,
    () => handleOf(sandbox).files.stat(path, { followSymlink: true }),
    "after-actions",
  );
  const found = query.data;
  return (
    <>
      <div class="toolbar">
        <Breadcrumbs sandbox={sandbox} path={found?.path ?? path.replace(/^\.$/, "")} />
        <div class="buttons">
          <Button label="Refresh" onClick={refresh} />
          {found?.file_type === "directory" && <Upload sandbox={sandbox} entry={found} />}
          {found && found.file_type !== "other" && (
            <ActionButton label="Download" action={() => download(sandbox, found)} />
          )}
        </div>
      </div>
      <Loaded query={query}>
        {(entry) =>
          entry.file_type === "directory" ? (
            <Folder sandbox={sandbox} entry={entry} />
          ) : (
            <FilePreview sandbox={sandbox} entry={entry} />
          )
        }
      </Loaded>
    </>
  );
}
