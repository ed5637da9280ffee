export const MIB = 2 ** 20;

export function bytes(count: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), units.length - 1);
  const value = count / 1024 ** power;
  return `${Number(value.toFixed(value < 10 ? 1 : 0))} ${units[power] ?? ""}`;
}

export function ago(time: string): string {
  const minutes = (Date.parse(time) - Date.now()) / 60_000;
  const words = new Intl.RelativeTimeFormat("en");
  if (Math.abs(minutes) < 1) return "just now";
  if (Math.abs(minutes) < 60) return words.format(Math.round(minutes), "minute");
  if (Math.abs(minutes) < 48 * 60) return words.format(Math.round(minutes / 60), "hour");
  return words.format(Math.round(minutes / (24 * 60)), "day");
}

/** Shortens an id to its end. A UUIDv7 starts with a timestamp, so the starts look alike. */
export function shortId(id: string): string {
  return id.slice(-12);
}

export function shortDigest(digest: string): string {
  return digest.slice(0, "sha256:".length + 12);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
