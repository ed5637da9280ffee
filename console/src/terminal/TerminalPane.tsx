import type { Terminal } from "@xterm/xterm";
import { useEffect, useRef, useState } from "preact/hooks";
import type { SandboxInfo } from "space-sdk";
import { handleOf } from "../api/client";
import { useQuery } from "../lib/query";
import { Store, useStore } from "../lib/store";
import { Problem } from "../ui/Loaded";
import { Connection } from "./connection";

// A browser allows six connections to a server across all its tabs, so a hidden tab gives its up.
const isVisible = new Store(!document.hidden);
document.addEventListener("visibilitychange", () => (isVisible.value = !document.hidden));

export function TerminalPane({ sandbox, id }: { sandbox: SandboxInfo; id: string }) {
  const host = useRef<HTMLDivElement>(null);
  // xterm.js is most of the console's size, so it is loaded only when a terminal opens.
  const { data: emulator, error } = useQuery("emulator", () => import("./screen"), "once");
  const [screen, setScreen] = useState<Terminal>();
  const [status, setStatus] = useState("Connecting…");
  const isRunning = sandbox.state === "running";
  const isWanted = useStore(isVisible) && isRunning;

  useEffect(() => {
    if (!emulator || !host.current) return;
    const opened = emulator.openScreen(host.current);
    setScreen(opened);
    opened.focus();
    return () => opened.dispose();
  }, [emulator]);

  // A rollback takes the terminal's output back too, so the screen is drawn afresh.
  useEffect(() => {
    if (!screen || !isWanted) return;
    const connection = new Connection(handleOf(sandbox), id, screen, setStatus);
    return () => connection.close();
  }, [screen, isWanted, sandbox.rolled_back_at]);

  return (
    <section class="shell" aria-label="Terminal">
      <Problem message={error} />
      <header>
        <span aria-live="polite">{isRunning ? status : `The sandbox is ${sandbox.state}.`}</span>
        <span>Shift+Tab leaves the terminal</span>
      </header>
      <div ref={host} class="screen" />
    </section>
  );
}
