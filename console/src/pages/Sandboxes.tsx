import { useState } from "preact/hooks";
import type { SandboxInfo } from "space-sdk";
import { nameOf, SANDBOXES } from "../api/sandboxes";
import { withQuery } from "../lib/route";
import { Badge } from "../ui/Badge";
import { Heading } from "../ui/Heading";
import { PagedTable } from "../ui/Table";
import { Time } from "../ui/Time";
import { useSearch } from "../ui/useSearch";
import { NewSandbox } from "./NewSandbox";

const STATES = ["running", "paused", "suspended", "stopped", "failed"];

export function Sandboxes() {
  const search = useSearch();
  const [state, setState] = useState("");
  return (
    <>
      <Heading title="Sandboxes">
        {search.box}
        <select aria-label="State" onChange={(event) => setState(event.currentTarget.value)}>
          <option value="">Any state</option>
          {STATES.map((name) => (
            <option>{name}</option>
          ))}
        </select>
        <NewSandbox />
      </Heading>
      <PagedTable<SandboxInfo>
        label="Sandboxes"
        path={state ? withQuery(SANDBOXES, { state }) : SANDBOXES}
        keep={({ id, name, template, metadata }) =>
          search.finds(id, name, template, ...Object.values(metadata))
        }
        empty={search.isActive || state ? "No sandbox matches." : "No sandboxes yet."}
        rowKey="id"
        columns={{
          Name: (sandbox) => <a href={`#/sandboxes/${sandbox.id}`}>{nameOf(sandbox)}</a>,
          State: (sandbox) => <Badge state={sandbox.state} />,
          Template: (sandbox) => sandbox.template,
          Engine: (sandbox) => sandbox.runtime,
          Created: (sandbox) => <Time at={sandbox.created_at} />,
        }}
      />
    </>
  );
}
