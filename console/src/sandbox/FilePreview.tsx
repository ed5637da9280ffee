import { type FileInfo, type SandboxInfo, toBase64 } from "space-sdk";
import { readStart } from "../api/files";
import { bytes, MIB } from "../lib/format";
import { useQuery } from "../lib/query";
import { Empty, Loaded } from "../ui/Loaded";

const MOST_TEXT = MIB / 4;
const MOST_IMAGE = 4 * MIB;

async function preview(sandbox: SandboxInfo, { path, name, size_bytes, file_type }: FileInfo) {
  // Only regular files are read, because reading a pipe would block forever.
  if (file_type !== "file") return <Empty>This is a device, pipe or socket.</Empty>;

  // SVG is left out on purpose: it is a document, so it is shown as text.
  const format = /\.(png|jpe?g|gif|webp)$/i.exec(name)?.[1];
  if (format && size_bytes <= MOST_IMAGE) {
    const data = toBase64(await readStart(sandbox, path, MOST_IMAGE));
    return <img class="card picture" alt={name} src={`data:image/${format};base64,${data}`} />;
  }

  const start = await readStart(sandbox, path, MOST_TEXT);
  if (start.length === 0) return <Empty>This file is empty.</Empty>;
  if (start.includes(0)) return <Empty>This is a binary file of {bytes(size_bytes)}.</Empty>;
  return (
    <>
      {size_bytes > MOST_TEXT && (
        <p class="muted">
          The first {bytes(MOST_TEXT)} of {bytes(size_bytes)}.
        </p>
      )}
      <pre class="card text" role="document" aria-label={name} tabIndex={0}>
        {new TextDecoder().decode(start)}
      </pre>
    </>
  );
}

export function FilePreview({ sandbox, entry }: { sandbox: SandboxInfo; entry: FileInfo }) {
  const query = useQuery(entry.path, () => preview(sandbox, entry), "after-actions");
  return <Loaded query={query}>{(view) => view}</Loaded>;
}
