import type { Schemas } from "space-sdk";
import { forgetDrafts } from "../lib/drafts";
import { ADMIN, api, nullIf } from "./client";
import { session } from "./session";

/** Starts a session. An API key cannot ask for its own role, so we probe an admin route. */
export async function signInWithToken(token: string, email?: string): Promise<void> {
  const isAdmin = (await api(token).get(`${ADMIN}/capacity`).catch(nullIf(401, 403))) !== null;
  await api(token).get("/v1/usage");
  session.value = { token, email, isAdmin };
}

export async function signInWithPassword(email: string, password: string): Promise<void> {
  const body = { email, password };
  const { token } = await api().call<Schemas["LoggedIn"]>("POST", "/auth/v1/sessions", { body });
  await signInWithToken(token, email);
}

export async function signOut(): Promise<void> {
  const ended = session.value;
  session.value = null;
  forgetDrafts();
  if (ended?.email) await api(ended.token).call("DELETE", "/auth/v1/session");
}
