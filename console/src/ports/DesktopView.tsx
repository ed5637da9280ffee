import type RFB from "@novnc/novnc";
import { useEffect, useRef, useState } from "preact/hooks";
import type { SandboxInfo } from "space-sdk";
import { ActionButton, Button } from "../ui/Button";
import { Checkbox } from "../ui/Form";
import { Toolbar } from "../ui/Heading";

export function DesktopView({ sandbox }: { sandbox: SandboxInfo }) {
  const host = useRef<HTMLDivElement>(null);
  const [viewer, setViewer] = useState<RFB>();
  useEffect(() => () => viewer?.disconnect(), [viewer]);

  const watch = async () => {
    const { watchDesktop } = await import("./vnc");
    if (!host.current) return;
    const opened = await watchDesktop(sandbox, host.current);
    opened.addEventListener("disconnect", () => setViewer(undefined));
    // The user may have left the page while the server started.
    if (host.current as HTMLElement | null) setViewer(opened);
    else opened.disconnect();
  };
  return (
    <>
      <Toolbar title="Desktop">
        {viewer ? (
          <>
            <Checkbox
              label="Take control"
              onChange={(event) => (viewer.viewOnly = !event.currentTarget.checked)}
            />
            <Button label="Stop watching" onClick={() => setViewer(undefined)} />
          </>
        ) : (
          <ActionButton label="Watch" subject="the desktop" kind="primary" action={watch} />
        )}
      </Toolbar>
      <div
        ref={host}
        class="card desktop"
        role="application"
        aria-label="Live view of the desktop"
        hidden={!viewer}
      />
    </>
  );
}
