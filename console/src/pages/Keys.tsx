import { useState } from "preact/hooks";
import type { Schemas } from "space-sdk";
import { ADMIN, api } from "../api/client";
import { useQuery } from "../lib/query";
import { Button } from "../ui/Button";
import { DialogButton } from "../ui/Dialog";
import { Field, type Values } from "../ui/Form";
import { Heading } from "../ui/Heading";
import { Loaded, Problem } from "../ui/Loaded";
import { Table } from "../ui/Table";
import { Time } from "../ui/Time";

const ORGS = `${ADMIN}/orgs`;

function KeyFields({ org }: { org: string }) {
  const users = useQuery(org, () => api().get<Schemas["User"][]>(`${ORGS}/${org}/users`), "once");
  return (
    <>
      <Field label="Name" name="name" required />
      <Field label="Acts as">
        <select name="user" required>
          {users.data?.map((user) => (
            <option value={user.id}>{user.email}</option>
          ))}
        </select>
      </Field>
      <Problem message={users.error} />
      <Field label="Good for">
        <select name="surfaces">
          <option value="native ecw">Both APIs</option>
          <option value="native">The native API</option>
          <option value="ecw">E2B's API</option>
        </select>
      </Field>
    </>
  );
}

function KeyTable({ path }: { path: string }) {
  return (
    <Loaded query={useQuery(path, () => api().get<Schemas["ApiKey"][]>(path))}>
      {(keys) => (
        <Table
          label="API keys"
          rows={keys}
          empty="This organisation has no keys."
          rowKey="id"
          columns={{
            Name: (key) => key.name,
            "Acts as": (key) => key.created_by_email,
            "Good for": (key) => key.allowed_surfaces.join(", "),
            "Last used": (key) => (key.last_used_at ? <Time at={key.last_used_at} /> : "never"),
            Created: (key) => <Time at={key.created_at} />,
          }}
          actions={(key) => (
            <DialogButton
              label="Revoke"
              subject={key.name}
              title={`Revoke ${key.name}?`}
              kind="danger"
              submit={() => api().call("DELETE", `${path}/${key.id}`)}
            >
              <p>Whatever uses this key is refused from now on.</p>
            </DialogButton>
          )}
        />
      )}
    </Loaded>
  );
}

function OrgKeys({ orgs }: { orgs: Schemas["Org"][] }) {
  const [org, setOrg] = useState(orgs[0]?.id ?? "");
  const [secret, setSecret] = useState("");
  const path = `${ORGS}/${org}/api-keys`;
  const create = async (values: Values) => {
    const body = {
      name: values.text("name"),
      user_id: values.text("user"),
      allowed_surfaces: values.text("surfaces").split(" "),
    };
    const issued = await api().call<Schemas["IssuedKey"]>("POST", path, { body });
    setSecret(issued.secret);
  };
  return (
    <>
      <Heading title="API keys" below="Credentials for programs. A key acts as one user.">
        <select aria-label="Organisation" onChange={(event) => setOrg(event.currentTarget.value)}>
          {orgs.map(({ id, name }) => (
            <option value={id}>{name}</option>
          ))}
        </select>
        <DialogButton label="New key" title="New key" verb="Create" kind="primary" submit={create}>
          <KeyFields org={org} />
        </DialogButton>
      </Heading>
      {secret && (
        <div class="card secret" role="alert">
          <Field
            label="Copy the new key now. It is not shown again."
            value={secret}
            onFocus={(event) => event.currentTarget.select()}
            readOnly
          />
          <Button label="Done" onClick={() => setSecret("")} />
        </div>
      )}
      <KeyTable path={path} />
    </>
  );
}

export function Keys() {
  const orgs = useQuery(ORGS, () => api().get<Schemas["Org"][]>(ORGS), "once");
  return <Loaded query={orgs}>{(all) => <OrgKeys orgs={all} />}</Loaded>;
}
