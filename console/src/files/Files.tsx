import { useEffect, useRef } from "preact/hooks";
import type { SandboxInfo } from "space-sdk";
import { Disk } from "../api/files";
import { refresh, useQuery } from "../lib/query";
import { setQuery, useParameter } from "../lib/route";
import { ActionButton, Button } from "../ui/Button";
import { Choice } from "../ui/Choice";
import { Loaded } from "../ui/Loaded";
import { FolderActions } from "./actions";
import { FilePreview } from "./FilePreview";
import { Folder } from "./Folder";

function Breadcrumbs({ disk, path }: { disk: Disk; path: string }) {
  const trail = useRef<HTMLElement>(null);
  // Opening a folder removes the focused link from the page, so move the focus to the breadcrumbs.
  useEffect(() => {
    if (document.activeElement === document.body) trail.current?.focus();
  }, [path]);
  const names = path.split("/").filter(Boolean);
  return (
    <nav ref={trail} class="breadcrumbs" aria-label="Path" tabIndex={-1}>
      <a href={disk.linkTo("/")}>Root</a>
      {names.map((name, index) => (
        <a href={disk.linkTo(`/${names.slice(0, index + 1).join("/")}`)}>{name}</a>
      ))}
    </nav>
  );
}

// Nothing here is polled: a file request counts as activity, and would keep an idle sandbox awake.
export function Files({ sandbox }: { sandbox: SandboxInfo }) {
  const disk = new Disk(sandbox, useParameter("user"));
  // A relative path starts at the working folder.
  const path = useParameter("path") || ".";
  const query = useQuery(
    `${disk.user}:${path}`,
    () => disk.files.stat(path, { followSymlink: true }),
    "after-actions",
  );
  const found = query.data;
  // Another user has another working folder, and choosing that user should not move there.
  useEffect(() => {
    if (found && path === ".") setQuery({ path: found.path });
  }, [found]);
  return (
    <>
      <div class="toolbar">
        <Breadcrumbs disk={disk} path={found?.path ?? path.replace(/^\.$/, "")} />
        <div class="buttons">
          <Choice
            label="Acting as"
            parameter="user"
            options={[
              ["", "As the user"],
              ["root", "As root"],
            ]}
          />
          <Button label="Refresh" onClick={refresh} />
          {found?.file_type === "directory" && <FolderActions disk={disk} entry={found} />}
          {found && found.file_type !== "other" && (
            <ActionButton label="Download" action={() => disk.download(found)} />
          )}
        </div>
      </div>
      <Loaded query={query}>
        {(entry) =>
          entry.file_type === "directory" ? (
            <Folder disk={disk} entry={entry} />
          ) : (
            <FilePreview disk={disk} entry={entry} />
          )
        }
      </Loaded>
    </>
  );
}
