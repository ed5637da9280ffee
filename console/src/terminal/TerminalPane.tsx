import type { Terminal } from "@xterm/xterm";
import { useEffect, useRef, useState } from "preact/hooks";
import type { SandboxInfo } from "space-sdk";
import { handleOf } from "../api/client";
import { useQuery } from "../lib/query";
import { Store, useStore } from "../lib/store";
import { Button } from "../ui/Button";
import { Problem } from "../ui/Loaded";
import { Connection } from "./connection";

// A browser allows six connections to a server across all its tabs, so a hidden tab gives its up.
const isVisible = new Store(!document.hidden);
document.addEventListener("visibilitychange", () => (isVisible.value = !document.hidden));

interface Props {
  sandbox: SandboxInfo;
  id: string;
  /** Whether the console opened it. It is undefined while the terminal is not listed. */
  isOurs: boolean | undefined;
}

export function TerminalPane({ sandbox, id, isOurs }: Props) {
  // Keys, a new size, or the emulator's own answers would disturb the program that opened it.
  const [hasControl, setHasControl] = useState(false);
  useEffect(() => setHasControl((had) => had || isOurs === true), [isOurs]);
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
    const connection = new Connection(handleOf(sandbox), id, screen, hasControl, setStatus);
    return () => connection.close();
  }, [screen, isWanted, hasControl, sandbox.rolled_back_at]);

  return (
    <section class="shell" aria-label="Terminal">
      <Problem message={error} />
      <header>
        <span aria-live="polite">{isRunning ? status : `The sandbox is ${sandbox.state}.`}</span>
        {hasControl || !isRunning ? (
          <span>Shift+Tab leaves the terminal</span>
        ) : (
          isOurs === false && <Button label="Take control" onClick={() => setHasControl(true)} />
        )}
      </header>
      <div ref={host} class="screen" />
    </section>
  );
}
