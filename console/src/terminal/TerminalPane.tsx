import { useEffect, useRef, useState } from "preact/hooks";
import type { SandboxInfo } from "space-sdk";
import { pathOf } from "../api/sandboxes";
import { useQuery } from "../lib/query";
import { Button } from "../ui/Button";
import { Problem } from "../ui/Loaded";
import { Shell, type Status } from "./shell";

// The delay before reconnecting. It is longer than the page needs to notice a pause, so that the
// reconnect does not wake the sandbox.
const RETRY_MS = 1500;

export function TerminalPane({ sandbox, hidden }: { sandbox: SandboxInfo; hidden: boolean }) {
  const host = useRef<HTMLDivElement>(null);
  // xterm.js is most of the console's size, so it is loaded only when a terminal opens.
  const { data: emulator, error } = useQuery("emulator", () => import("./screen"), "once");
  const [restarts, setRestarts] = useState(0);
  const [shell, setShell] = useState<Shell>();
  const [status, setStatus] = useState<Status>({ phase: "detached" });
  const running = sandbox.state === "running";

  useEffect(() => {
    if (!emulator || !host.current) return;
    const opened = new Shell(pathOf(sandbox), emulator.openScreen(host.current), setStatus);
    const hangUp = () => opened.hangUp();
    setShell(opened);
    setStatus({ phase: "detached" });
    if (restarts > 0) opened.screen.focus();
    addEventListener("pagehide", hangUp);
    return () => {
      removeEventListener("pagehide", hangUp);
      hangUp();
      opened.screen.dispose();
    };
  }, [emulator, restarts]);

  useEffect(() => {
    if (!running || status.phase !== "detached") return;
    const timer = setTimeout(() => void shell?.attach(), status.message ? RETRY_MS : 0);
    return () => clearTimeout(timer);
  }, [shell, status, running]);

  const usual = status.phase === "attached" ? "Connected" : "Connecting…";
  return (
    <section class="shell" aria-label="Terminal" hidden={hidden}>
      <Problem message={error} />
      <header>
        <span aria-live="polite">
          {running ? (status.message ?? usual) : `The sandbox is ${sandbox.state}.`}
        </span>
        {status.phase === "ended" && running ? (
          <Button label="New shell" onClick={() => setRestarts(restarts + 1)} />
        ) : (
          <span>Shift+Tab leaves the terminal</span>
        )}
      </header>
      <div ref={host} class="screen" />
    </section>
  );
}
