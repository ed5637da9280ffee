import { ADMIN, call, get, nullIf, send } from "./client";
import { session } from "./session";

/** Starts a session. An API key cannot ask for its own role, so we probe an admin route. */
export async function signInWithToken(token: string, email?: string): Promise<void> {
  await get("/v1/usage", { token });
  const isAdmin = (await get(`${ADMIN}/capacity`, { token }).catch(nullIf(401, 403))) !== null;
  session.value = { token, email, isAdmin };
}

export async function signInWithPassword(email: string, password: string): Promise<void> {
  const { token } = await call<{ token: string }>("POST", "/auth/v1/sessions", { email, password });
  await signInWithToken(token, email);
}

export async function signOut(): Promise<void> {
  const ended = session.value;
  session.value = null;
  if (ended?.email) await send("DELETE", "/auth/v1/session", undefined, { token: ended.token });
}
