import type { ComponentType } from "preact";
import type { SandboxInfo } from "space-sdk";
import { api } from "../api/client";
import { linkTo, nameOf, SANDBOXES } from "../api/sandboxes";
import { Files } from "../files/Files";
import { shortId } from "../lib/format";
import { useQuery } from "../lib/query";
import { Network } from "../network/Network";
import { Ports } from "../ports/Ports";
import { Terminals } from "../terminal/Terminals";
import { Timeline } from "../timeline/Timeline";
import { Badge } from "../ui/Badge";
import { Facts } from "../ui/Facts";
import { Heading } from "../ui/Heading";
import { Empty, Loaded, Problem } from "../ui/Loaded";
import { NavLink } from "../ui/NavLink";
import { Time } from "../ui/Time";
import { Checkpoints } from "./Checkpoints";
import { Lifecycle } from "./Lifecycle";
import { Processes } from "./Processes";

interface Tab {
  title: string;
  Content: ComponentType<{ sandbox: SandboxInfo }>;
  /** It asks the guest, so it is not shown while that would wake the sandbox. */
  needsGuest?: true;
}

const TABS: Tab[] = [
  { title: "Timeline", Content: Timeline },
  { title: "Terminal", Content: Terminals },
  { title: "Files", Content: Files, needsGuest: true },
  { title: "Processes", Content: Processes, needsGuest: true },
  { title: "Ports", Content: Ports },
  { title: "Checkpoints", Content: Checkpoints },
  { title: "Network", Content: Network },
];

function About({ sandbox }: { sandbox: SandboxInfo }) {
  const { id, forked_from, template, runtime, created_at, metadata } = sandbox;
  return (
    <Facts
      facts={[
        ["ID", <code>{id}</code>],
        [
          "Fork of",
          forked_from && <a href={linkTo({ id: forked_from })}>{shortId(forked_from)}</a>,
        ],
        ["Template", template],
        ["Engine", runtime],
        ["Created", <Time at={created_at} />],
        ...Object.entries(metadata).map(([key, value]): [string, string] => [key, String(value)]),
      ]}
    />
  );
}

/** Shows what is wrong with the sandbox, such as a failure, or a suspend that nobody asked for. */
function Troubles({ sandbox }: { sandbox: SandboxInfo }) {
  const messages = [sandbox.failure_message, ...sandbox.conditions.map((each) => each.message)];
  return [...new Set(messages)].map((message) => <Problem message={message} />);
}

function TabContent({ sandbox, name }: { sandbox: SandboxInfo; name: string }) {
  const tab = TABS.find(({ title }) => title.toLowerCase() === name);
  if (!tab) return <Empty>There is no such tab.</Empty>;
  if (tab.needsGuest && sandbox.state !== "running")
    return <Empty>The sandbox is {sandbox.state}.</Empty>;
  return <tab.Content sandbox={sandbox} />;
}

export function SandboxPage({ id, part: tab = "timeline" }: { id: string; part?: string }) {
  const query = useQuery(id, () => api().get<SandboxInfo>(`${SANDBOXES}/${id}`), 1000);
  if (query.isGone)
    return (
      <Heading
        title="No such sandbox"
        below={`${id} has been deleted, or is not this organisation's.`}
      />
    );
  return (
    <Loaded query={query}>
      {(sandbox) => (
        <>
          <Heading
            title={nameOf(sandbox)}
            beside={<Badge state={sandbox.state} />}
            below={<About sandbox={sandbox} />}
          >
            <Lifecycle sandbox={sandbox} />
          </Heading>
          <Troubles sandbox={sandbox} />
          <nav class="tabs" aria-label="Sandbox">
            {TABS.map(({ title }) => (
              <NavLink
                href={linkTo(sandbox, title.toLowerCase())}
                current={title.toLowerCase() === tab}
              >
                {title}
              </NavLink>
            ))}
          </nav>
          <TabContent sandbox={sandbox} name={tab} />
        </>
      )}
    </Loaded>
  );
}
