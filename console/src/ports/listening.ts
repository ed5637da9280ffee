import type { SandboxInfo } from "space-sdk";
import { handleOf, nullIf } from "../api/client";

// A line of /proc/net/tcp: the local address and port in hex, the peer's, and 0A for a listener.
const LISTENER = /^\s*\d+: \w+:(\w{4}) \w+:\w{4} 0A /gm;

// SPACE's own agent listens here.
const AGENT_PORT = 997;

export interface Services {
  /** The TCP ports on which something listens in the sandbox. */
  ports: number[];
  hasDesktop: boolean;
}

export async function findServices(sandbox: SandboxInfo): Promise<Services> {
  const { files } = handleOf(sandbox);
  const read = (name: string) => files.readText(`/proc/net/${name}`).catch(nullIf(404));
  const [v4, v6, hasDesktop] = await Promise.all([
    read("tcp"),
    read("tcp6"),
    files.exists("/usr/bin/x11vnc"),
  ]);
  const found = [...`${v4 ?? ""}${v6 ?? ""}`.matchAll(LISTENER)].map(([, port = ""]) =>
    parseInt(port, 16),
  );
  return { ports: found.filter((port) => port !== AGENT_PORT), hasDesktop };
}
