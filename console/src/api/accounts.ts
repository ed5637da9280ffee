import { ADMIN } from "./client";
import { session } from "./session";

export const ORGS = `${ADMIN}/orgs`;

/** The first admin, as whom the server's own key acts. It cannot be deleted or demoted. */
export const ROOT = "root@local";

/** Whether the admin is signed in as this user. The only key that can be an admin's is root's. */
export function isSignedInAs(email: string): boolean {
  return email === (session.value?.email?.toLowerCase() ?? ROOT);
}
