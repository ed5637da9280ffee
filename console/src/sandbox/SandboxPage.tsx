import { useRef } from "preact/hooks";
import type { SandboxInfo } from "space-sdk";
import { api } from "../api/client";
import { nameOf, SANDBOXES } from "../api/sandboxes";
import { useQuery } from "../lib/query";
import { TerminalPane } from "../terminal/TerminalPane";
import { Badge } from "../ui/Badge";
import { Heading } from "../ui/Heading";
import { Empty, Loaded, Problem } from "../ui/Loaded";
import { NavLink } from "../ui/NavLink";
import { Time } from "../ui/Time";
import { Checkpoints } from "./Checkpoints";
import { Files } from "./Files";
import { Lifecycle } from "./Lifecycle";
import { Metrics } from "./Metrics";
import { Network } from "./Network";
import { Processes } from "./Processes";

const TABS = ["Terminal", "Files", "Processes", "Checkpoints", "Network"];

function Facts({ sandbox }: { sandbox: SandboxInfo }) {
  const facts = [
    ["ID", <code>{sandbox.id}</code>],
    ["Template", sandbox.template],
    ["Engine", sandbox.runtime],
    ["Created", <Time at={sandbox.created_at} />],
    ...Object.entries(sandbox.metadata).map(([key, value]) => [key, String(value)]),
  ];
  return (
    <dl class="facts">
      {facts.map(([name, value]) => (
        <div>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

function Tab({ sandbox, tab }: { sandbox: SandboxInfo; tab: string }) {
  if (tab === "checkpoints") return <Checkpoints sandbox={sandbox} />;
  if (tab === "network") return <Network sandbox={sandbox} />;
  // Looking at a sandbox must not wake it.
  if (sandbox.state !== "running") return <Empty>The sandbox is {sandbox.state}.</Empty>;
  if (tab === "files") return <Files sandbox={sandbox} />;
  if (tab === "processes") return <Processes sandbox={sandbox} />;
  return <Empty>There is no such tab.</Empty>;
}

export function SandboxPage({ id, part: tab = "terminal" }: { id: string; part?: string }) {
  const query = useQuery(id, () => api().get<SandboxInfo>(`${SANDBOXES}/${id}`), 1000);
  // Once opened, the terminal stays mounted and is only hidden, so that its shell survives a switch
  // to another tab.
  const hasTerminal = useRef(false);
  hasTerminal.current ||= tab === "terminal";
  return (
    <Loaded query={query}>
      {(sandbox) => (
        <>
          <Heading
            title={nameOf(sandbox)}
            beside={<Badge state={sandbox.state} />}
            below={<Facts sandbox={sandbox} />}
          >
            <Lifecycle sandbox={sandbox} />
          </Heading>
          <Problem message={sandbox.failure_message} />
          <Metrics sandbox={sandbox} />
          <nav class="tabs" aria-label="Sandbox">
            {TABS.map((title) => (
              <NavLink
                href={`#/sandboxes/${id}/${title.toLowerCase()}`}
                current={title.toLowerCase() === tab}
              >
                {title}
              </NavLink>
            ))}
          </nav>
          {hasTerminal.current && <TerminalPane sandbox={sandbox} hidden={tab !== "terminal"} />}
          {tab !== "terminal" && <Tab sandbox={sandbox} tab={tab} />}
        </>
      )}
    </Loaded>
  );
}
