export const MIB = 2 ** 20;

export function bytes(count: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), units.length - 1);
  const value = count / 1024 ** power;
  return `${Number(value.toFixed(value < 10 ? 1 : 0))} ${units[power] ?? ""}`;
}

export function ago(time: string): string {
  const minutes = (Date.parse(time) - Date.now()) / 60_000;
  const phrases = new Intl.RelativeTimeFormat("en");
  if (Math.abs(minutes) < 1) return "just now";
  if (Math.abs(minutes) < 60) return phrases.format(Math.round(minutes), "minute");
  if (Math.abs(minutes) < 48 * 60) return phrases.format(Math.round(minutes / 60), "hour");
  return phrases.format(Math.round(minutes / (24 * 60)), "day");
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

export function mebibytes(count: number): string {
  return bytes(count * MIB);
}

/** Returns "1 file" or "2 files". */
export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function duration(milliseconds: number): string {
  const seconds = milliseconds / 1000;
  if (seconds < 1) return `${Math.round(milliseconds)} ms`;
  if (seconds < 100) return `${Number(seconds.toFixed(1))} s`;
  return seconds < 6000 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

/** Splits a field's text at spaces and commas. */
export function words(text: string): string[] {
  return text.match(/[^\s,]+/g) ?? [];
}

/** Spells out the characters that have no shape, with which text could look like other text. */
export function visible(text: string): string {
  return text.replace(/(?![\t\n])[\p{Cc}\p{Cf}]/gu, (hidden) =>
    hidden === "\r"
      ? "␍"
      : `<U+${(hidden.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0")}>`,
  );
}

/** Returns a command as it would be typed: a shell's script itself, or else the quoted words. */
export function commandLine(command: string[]): string {
  const shell = /^(\/bin\/)?(ba)?sh (-l )?-c$/.test(command.slice(0, -1).join(" "));
  const quoted = (word: string) =>
    /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
  return visible(shell ? (command.at(-1) ?? "") : command.map(quoted).join(" "));
}
