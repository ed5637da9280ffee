// If the answer to a change is lost, the user presses the button again. That second request gets
// the first one's Idempotency-Key, so the server does the work once, whether or not it heard it.

const GATEWAY_FAILURES = [502, 503, 504];

/** The last change, if it is not known whether it took effect. */
let unanswered: { request: string; key: string } | undefined;

export async function fetchOnce(url: URL, init: RequestInit): Promise<Response> {
  const headers = new Headers(init.headers);
  const newKey = headers.get("Idempotency-Key");
  // A Blob is a file or a terminal's input, which cannot be compared here.
  if (!newKey || init.body instanceof Blob) return fetch(url, init);

  const request = JSON.stringify([init.method, url.href, init.body]);
  const key = unanswered?.request === request ? unanswered.key : newKey;
  headers.set("Idempotency-Key", key);
  unanswered = undefined;
  let response;
  try {
    response = await fetch(url, { ...init, headers });
    return response;
  } finally {
    if (!response || GATEWAY_FAILURES.includes(response.status)) unanswered = { request, key };
  }
}
