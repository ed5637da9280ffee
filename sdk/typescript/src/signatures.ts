// The receiver's side of a webhook.
import { SignatureError } from "./errors.js";
import type { SpaceEvent } from "./models.js";
import { fromBase64, join, newDecoder, toBytes } from "./wire.js";

const HMAC = { name: "HMAC", hash: "SHA-256" };
const SIGNATURE = /(?<=(?:^| )v1,)[A-Za-z\d+/]{43}=(?= |$)/g;

/** A request's headers, as `fetch` or Node's `http` gives them. */
export type AnyHeaders = Headers | Record<string, string | string[] | undefined>;

/**
 * Returns the event in a webhook's request, given the body exactly as it arrived.
 *
 * Throws SignatureError unless it was signed with `secret` within `tolerance` seconds of now.
 */
export async function verifyWebhook(
  secret: string,
  headers: AnyHeaders,
  body: string | Uint8Array,
  { tolerance = 300 }: { tolerance?: number } = {},
): Promise<SpaceEvent> {
  const entries = Symbol.iterator in headers ? [...headers] : Object.entries(headers);
  const header = (name: string) =>
    String(entries.find(([given]) => given.toLowerCase() === name)?.[1] ?? "");
  const stamp = header("webhook-timestamp");
  const signed = join([toBytes(`${header("webhook-id")}.${stamp}.`), toBytes(body)]);
  const secretBytes = fromBase64(secret.replace(/^whsec_/, ""));
  const key = await crypto.subtle.importKey("raw", secretBytes, HMAC, false, ["verify"]);
  const verdicts = (header("webhook-signature").match(SIGNATURE) ?? []).map((signature) =>
    crypto.subtle.verify(HMAC, key, fromBase64(signature), signed),
  );
  if (!(await Promise.all(verdicts)).includes(true))
    throw new SignatureError("the request was not signed with this secret");
  const isRecent = Math.abs(Date.now() / 1000 - Number(stamp)) <= tolerance;
  if (!isRecent)
    throw new SignatureError(`the request was not signed within ${tolerance} s of now`);
  return JSON.parse(newDecoder().decode(toBytes(body))) as SpaceEvent;
}
