import { useState } from "preact/hooks";
import type { Port, SandboxInfo } from "space-sdk";
import { api, handleOf } from "../api/client";
import { pathOf, unlessIn } from "../api/sandboxes";
import { refresh, useQuery } from "../lib/query";
import { Badge } from "../ui/Badge";
import { ActionButton, Button } from "../ui/Button";
import { DialogButton } from "../ui/Dialog";
import { Field } from "../ui/Form";
import { Toolbar } from "../ui/Heading";
import { Loaded, Problem } from "../ui/Loaded";
import { Table } from "../ui/Table";
import { BrowserView, DEVTOOLS_PORT } from "./BrowserView";
import { DesktopView } from "./DesktopView";
import { findServices } from "./listening";

interface Row {
  port: number;
  exposure: Port | undefined;
}

function Link({ href, children }: { href: string; children: string }) {
  return (
    <a href={href} target="_blank" rel="noreferrer">
      {children}
    </a>
  );
}

function PortTable({
  sandbox,
  listening,
}: {
  sandbox: SandboxInfo;
  listening: number[] | undefined;
}) {
  const { ports } = handleOf(sandbox);
  const query = useQuery(sandbox.id, () => ports.list());
  // A preview link holds its token, which the server shows only once.
  const [previews, setPreviews] = useState<Record<number, string | undefined>>({});
  const keep = (port: number, link?: string) =>
    setPreviews((known) => ({ ...known, [port]: link }));
  const preview = async (port: number) => keep(port, await ports.preview(port));
  const notNow = unlessIn(sandbox, ["running"]);

  const actions = ({ port, exposure }: Row) => {
    const subject = `port ${port}`;
    const makePrivate = () =>
      api().call("POST", `${pathOf(sandbox)}/ports/${port}/open`, {
        body: { visibility: "private" },
      });
    return (
      <>
        <ActionButton
          label="Make link"
          subject={`to ${subject}`}
          disabled={notNow}
          action={() => preview(port)}
        />
        {exposure?.visibility === "public" ? (
          <ActionButton label="Make private" subject={subject} action={makePrivate} />
        ) : (
          <DialogButton
            label="Publish"
            subject={subject}
            title={`Publish ${subject}?`}
            submit={() => ports.publish(port)}
          >
            <p>Anyone who can reach this server and knows the address can then use it.</p>
          </DialogButton>
        )}
        {exposure && (
          <ActionButton
            label="Close"
            subject={subject}
            action={() => ports.close(port).then(() => keep(port))}
          />
        )}
      </>
    );
  };
  const linkOf = ({ port, exposure }: Row) => {
    if (exposure?.visibility === "public") return <Link href={exposure.url}>{exposure.url}</Link>;
    const link = exposure && previews[port];
    return (
      link && (
        <>
          <Link href={link}>{`Preview of port ${port}`}</Link>
          <small>Anyone who has this link can use it for an hour.</small>
        </>
      )
    );
  };

  return (
    <>
      <Toolbar title="Ports">
        <Button label="Refresh" onClick={refresh} />
        <DialogButton
          label="Other port"
          title="Make a link to a port"
          verb="Make link"
          disabled={notNow}
          submit={(values) => preview(values.number("port") ?? 0)}
        >
          <Field label="Port" name="port" type="number" min={1} max={65535} required />
        </DialogButton>
      </Toolbar>
      <Loaded query={query}>
        {(exposures) => (
          <Table<Row>
            label="Ports"
            rows={[...new Set([...(listening ?? []), ...exposures.map((each) => each.port)])]
              .sort((a, b) => a - b)
              .map((port) => ({ port, exposure: exposures.find((each) => each.port === port) }))}
            empty={
              listening ? "Nothing listens on any port, and none is open." : "No port is open."
            }
            rowKey="port"
            columns={{
              Port: ({ port }) => port,
              Service: ({ port }) =>
                listening && (listening.includes(port) ? "listening" : "nothing listens"),
              Access: ({ exposure }) => exposure && <Badge state={exposure.visibility} />,
              Link: linkOf,
            }}
            actions={actions}
          />
        )}
      </Loaded>
    </>
  );
}

export function Ports({ sandbox }: { sandbox: SandboxInfo }) {
  const isRunning = sandbox.state === "running";
  // This is not polled, because asking the guest counts as activity.
  const { data: services, error } = useQuery(
    String(isRunning),
    async () => (isRunning ? findServices(sandbox) : undefined),
    "after-actions",
  );
  return (
    <>
      <Problem message={error} />
      {services?.ports.includes(DEVTOOLS_PORT) && <BrowserView sandbox={sandbox} />}
      {services?.hasDesktop && <DesktopView sandbox={sandbox} />}
      <PortTable sandbox={sandbox} listening={services?.ports} />
    </>
  );
}
