import { toBase64 } from "space-sdk";
import { bytes, MIB } from "../lib/format";
import { useQuery } from "../lib/query";
import { Empty, Loaded } from "../ui/Loaded";
import type { EntryProps } from "./actions";

const MOST_TEXT = MIB / 4;
const MOST_IMAGE = 32 * MIB;

async function preview({ disk, entry: { path, name, size_bytes, file_type } }: EntryProps) {
  // Only regular files are read, because reading a pipe would block forever.
  if (file_type !== "file") return <Empty>This is a device, pipe or socket.</Empty>;

  // An SVG can hold a script. In an <img> that never runs, and a data URL has an origin of its own.
  const format = /\.(png|jpe?g|gif|webp|avif|bmp|ico|svg)$/i
    .exec(name)?.[1]
    ?.replace(/svg/i, "svg+xml");
  if (format && size_bytes <= MOST_IMAGE) {
    const data = toBase64(await disk.files.readBytes(path, { maxBytes: MOST_IMAGE }));
    return <img class="card picture" alt={name} src={`data:image/${format};base64,${data}`} />;
  }

  const start = await disk.files.readBytes(path, { maxBytes: MOST_TEXT });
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

export function FilePreview(props: EntryProps) {
  const { path, size_bytes, modified_at } = props.entry;
  const query = useQuery(
    [props.disk.user, path, size_bytes, modified_at].join(),
    () => preview(props),
    "after-actions",
  );
  return <Loaded query={query}>{(view) => view}</Loaded>;
}
