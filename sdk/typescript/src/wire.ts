// Converts JavaScript values to what the API takes, and back.
import { InvalidRequestError } from "./errors.js";

/** A number of seconds, or a string such as "10m". */
export type Duration = number | string;

export function duration(value: Duration | undefined): string | undefined {
  return typeof value === "number" ? `${Number(value.toFixed(3))}s` : value;
}

/** Escapes an id as one URL path segment, so that "/" or ".." in it cannot change the route. */
export function segment(id: string): string {
  // `fetch` resolves dots even if they are escaped.
  if (/^\.{0,2}$/.test(id))
    throw new InvalidRequestError(`"${id}" is not a name or an id`, { code: "invalid_request" });
  return encodeURIComponent(id);
}

/** Makes an idempotency key. randomUUID is avoided because a page needs TLS or loopback for it. */
export function newKey(): string {
  return toHex(crypto.getRandomValues(new Uint8Array(16)));
}

export function toBytes(data: string | Uint8Array): Uint8Array {
  return typeof data === "string" ? new TextEncoder().encode(data) : data;
}

export function toBlob(data: string | Uint8Array | Blob): Blob {
  return data instanceof Blob ? data : new Blob([data as BlobPart]);
}

/** Returns a decoder of UTF-8 that keeps a byte order mark, which is part of the data. */
export function newDecoder(): InstanceType<typeof TextDecoder> {
  return new TextDecoder("utf-8", { ignoreBOM: true });
}

export function toHex(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export function toBase64(bytes: Uint8Array): string {
  const step = 8192; // A call takes only so many arguments.
  let binary = "";
  for (let start = 0; start < bytes.length; start += step)
    binary += String.fromCharCode(...bytes.subarray(start, start + step));
  return btoa(binary);
}

export function fromBase64(text: string): Uint8Array<ArrayBuffer> {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  return bytes;
}

export function join(pieces: Uint8Array[]): Uint8Array<ArrayBuffer> {
  const whole = new Uint8Array(pieces.reduce((sum, piece) => sum + piece.length, 0));
  let offset = 0;
  for (const piece of pieces) {
    whole.set(piece, offset);
    offset += piece.length;
  }
  return whole;
}

/** Reads a body to its end, or only its first `maxBytes`. */
export async function gather(
  body: AsyncIterable<Uint8Array>,
  maxBytes = Infinity,
): Promise<Uint8Array<ArrayBuffer>> {
  const pieces = [];
  let room = maxBytes;
  for await (const piece of body) {
    pieces.push(piece.subarray(0, room));
    room -= piece.length;
    if (room <= 0) break;
  }
  return join(pieces);
}
