import type { SandboxInfo } from "space-sdk";
import { linkTo, nameOf, SANDBOXES } from "../api/sandboxes";
import { session } from "../api/session";
import { shortId } from "../lib/format";
import { useParameter, withQuery } from "../lib/route";
import { Badge } from "../ui/Badge";
import { Choice } from "../ui/Choice";
import { Heading } from "../ui/Heading";
import { PagedTable } from "../ui/Table";
import { Time } from "../ui/Time";
import { useSearch } from "../ui/useSearch";
import { NewSandbox } from "./NewSandbox";
import { Capacity, Usage } from "./Usage";

const STATES = ["running", "paused", "suspended", "stopped", "failed"];

function Name(sandbox: SandboxInfo) {
  return (
    <>
      <a href={linkTo(sandbox)}>{nameOf(sandbox)}</a>
      {sandbox.forked_from && <small>fork of {shortId(sandbox.forked_from)}</small>}
    </>
  );
}

export function Sandboxes() {
  const search = useSearch();
  const state = useParameter("state");
  return (
    <>
      <Heading title="Sandboxes">
        {search.box}
        <Choice
          label="State"
          parameter="state"
          options={[["", "Any state"], ...STATES.map((name): [string, string] => [name, name])]}
        />
        <NewSandbox />
      </Heading>
      <div class="overview">
        <Usage path="/v1/usage" />
        {session.value?.isAdmin && <Capacity />}
      </div>
      <PagedTable<SandboxInfo>
        label="Sandboxes"
        path={withQuery(SANDBOXES, { state, search: search.text })}
        empty={search.text || state ? "No sandbox matches." : "No sandboxes yet."}
        rowKey="id"
        columns={{
          Name,
          State: (sandbox) => <Badge state={sandbox.state} />,
          ID: (sandbox) => <code>{shortId(sandbox.id)}</code>,
          Template: (sandbox) => sandbox.template,
          Created: (sandbox) => <Time at={sandbox.created_at} />,
        }}
      />
    </>
  );
}
