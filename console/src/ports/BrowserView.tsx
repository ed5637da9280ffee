import { useEffect, useState } from "preact/hooks";
import type { SandboxInfo } from "space-sdk";
import { handleOf } from "../api/client";
import { ActionButton, Button } from "../ui/Button";
import { Toolbar } from "../ui/Heading";
import { notify } from "../ui/Notice";
import { Screencast, type Tab } from "./screencast";

export const DEVTOOLS_PORT = 9222;

function Watching({ url, onEnd }: { url: string; onEnd: () => void }) {
  const [screencast, setScreencast] = useState<Screencast>();
  const [tabs, setTabs] = useState<Tab[]>([]);
  const [chosen, setChosen] = useState<string>();
  const [frame, setFrame] = useState<string>();
  // Until the viewer chooses, the view follows the newest tab.
  const shown = (tabs.find((tab) => tab.targetId === chosen) ?? tabs.at(-1))?.targetId;

  useEffect(() => {
    const opened = new Screencast(url, { onTabs: setTabs, onFrame: setFrame, onEnd });
    setScreencast(opened);
    return () => opened.close();
  }, [url]);
  useEffect(() => {
    setFrame(undefined);
    if (shown) screencast?.watch(shown);
  }, [shown]);

  return (
    <>
      <select
        aria-label="Tab"
        value={shown}
        onChange={(event) => setChosen(event.currentTarget.value)}
      >
        {tabs.map(({ targetId, title, url }) => (
          <option value={targetId}>{title === url ? url : `${title} · ${url}`}</option>
        ))}
      </select>
      {frame && (
        <img
          class="card picture"
          alt="Live view of the browser"
          src={`data:image/jpeg;base64,${frame}`}
        />
      )}
    </>
  );
}

export function BrowserView({ sandbox }: { sandbox: SandboxInfo }) {
  const [url, setUrl] = useState<string>();
  const watch = async () =>
    setUrl(await handleOf(sandbox).ports.cdpUrl(DEVTOOLS_PORT, { expiresIn: "1m" }));
  const onEnd = () => {
    setUrl(undefined);
    notify("The view of the browser has ended.", "bad");
  };
  return (
    <>
      <Toolbar title="Browser">
        {url ? (
          <Button label="Stop watching" onClick={() => setUrl(undefined)} />
        ) : (
          <ActionButton label="Watch" subject="the browser" kind="primary" action={watch} />
        )}
      </Toolbar>
      {url && <Watching url={url} onEnd={onEnd} />}
    </>
  );
}
