import { Store } from "../lib/store";

export interface Session {
  token: string;
  /** Absent when the user signed in with an API key. */
  email?: string | undefined;
  isAdmin: boolean;
}

// The session is kept in sessionStorage, so closing the tab forgets the token.
const ITEM = "space.session";

export const session = new Store(
  JSON.parse(sessionStorage.getItem(ITEM) ?? "null") as Session | null,
);
session.subscribe((value) => sessionStorage.setItem(ITEM, JSON.stringify(value)));
