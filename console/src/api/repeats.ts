// If the answer to a change is lost, the user presses the button again. That second request gets
// the first one's Idempotency-Key, so the server does the work once, whether or not it heard it.

const GATEWAY_FAILURES = [502, 503, 504];

/** The keys of the changes that may or may not have taken effect, by their requests. */
const unanswered = new Map<string, { key: string; until: number }>();

/**
 * How long a second press counts as a repeat. Later on, the same rollback or suspend is a new wish,
 * whose replay would do nothing. A sandbox too many is the greater harm, so a create waits longer.
 */
function patienceFor({ pathname }: URL): number {
  return /(\/sandboxes|:fork)$/.test(pathname) ? 3_600_000 : 60_000;
}

export async function fetchOnce(url: URL, init: RequestInit): Promise<Response> {
  const headers = new Headers(init.headers);
  const newKey = headers.get("Idempotency-Key");
  // A Blob is a file or a terminal's input, which cannot be compared here.
  if (!newKey || init.body instanceof Blob) return fetch(url, init);

  const request = JSON.stringify([init.method, url.href, init.body]);
  const earlier = unanswered.get(request);
  const key = earlier && Date.now() < earlier.until ? earlier.key : newKey;
  headers.set("Idempotency-Key", key);
  unanswered.delete(request);
  let isAnswered = false;
  try {
    const response = await fetch(url, { ...init, headers });
    // The connection can also break within the body.
    if (response.headers.get("Content-Type") === "application/json") await response.clone().blob();
    isAnswered = !GATEWAY_FAILURES.includes(response.status);
    return response;
  } finally {
    if (!isAnswered) unanswered.set(request, { key, until: Date.now() + patienceFor(url) });
  }
}
