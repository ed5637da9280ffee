/** Collects a download. A browser can keep Blobs on disk, so it need not fit in memory. */
export async function toBlob(body: AsyncIterable<Uint8Array>): Promise<Blob> {
  const pieces = [];
  for await (const piece of body) pieces.push(new Blob([piece as BlobPart]));
  return new Blob(pieces, { type: "application/octet-stream" });
}

/** Hands a file to the browser's downloads. A plain link to the API could not carry the token. */
export function save(name: string, content: Blob): void {
  const href = URL.createObjectURL(content);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
