import { Store } from "../lib/store";

export interface Session {
  token: string;
  /** Absent for an API key. */
  email?: string | undefined;
  isAdmin: boolean;
}

// Storage for this tab only: closing it forgets the token.
const ITEM = "space.session";

export const session = new Store(
  JSON.parse(sessionStorage.getItem(ITEM) ?? "null") as Session | null,
);
session.subscribe((value) => sessionStorage.setItem(ITEM, JSON.stringify(value)));
