import { useState } from "preact/hooks";
import type { Schemas } from "space-sdk";
import { ORGS } from "../api/accounts";
import { api } from "../api/client";
import { useQuery } from "../lib/query";
import { useParameter } from "../lib/route";
import { Badge } from "../ui/Badge";
import { Choice } from "../ui/Choice";
import { CreateButton, DeleteButton } from "../ui/Dialog";
import { Checkbox, Field, type Values } from "../ui/Form";
import { Heading } from "../ui/Heading";
import { Loaded, Problem } from "../ui/Loaded";
import { Secret } from "../ui/Secret";
import { ListTable } from "../ui/Table";
import { Time } from "../ui/Time";

type Key = Schemas["ApiKey"];

const SURFACES: Record<string, string> = {
  native: "native API",
  ecw: "E2B's API",
  admin: "admin API",
};

function KeyFields({ users }: { users: Schemas["User"][] }) {
  return (
    <>
      <Field label="Name" name="name" required />
      <Field label="Acts as">
        <select name="user_id" required>
          {users.map((user) => (
            <option value={user.id}>{user.email}</option>
          ))}
        </select>
      </Field>
      <Field label="Good for">
        <select name="allowed_surfaces">
          <option value="native ecw">Both APIs</option>
          <option value="native">The native API</option>
          <option value="ecw">E2B's API</option>
        </select>
      </Field>
    </>
  );
}

/** Only the server can make a key for the admin API, and it makes one for itself. */
function isServers(key: Key): boolean {
  return key.allowed_surfaces.includes("admin");
}

function Revoke({ apiKey: key }: { apiKey: Key }) {
  const warnings = [
    key.current && "You are signed in with this key, and will be signed out.",
    isServers(key) &&
      "This is the server's own key, which “space env” prints and the CLI uses. There is no other key for the admin API until the server is restarted, so only an admin with a password could sign in.",
  ].filter(Boolean);
  return (
    <DeleteButton
      label="Revoke"
      subject={key.name}
      submit={() => api().call("DELETE", `${ORGS}/${key.org_id}/api-keys/${key.id}`)}
    >
      <p>Whatever uses this key is refused from now on.</p>
      <Problem message={warnings.join("\n\n")} />
      {warnings.length > 0 && <Checkbox label="I may be locked out, and accept that" required />}
    </DeleteButton>
  );
}

function OrgKeys({ orgs }: { orgs: Schemas["Org"][] }) {
  const org = `${ORGS}/${encodeURIComponent(useParameter("org") || (orgs[0]?.id ?? ""))}`;
  const { data: users = [] } = useQuery(org, () => api().get<Schemas["User"][]>(`${org}/users`));
  const [secret, setSecret] = useState<string>();
  const create = async (values: Values) => {
    const body = {
      name: values.text("name"),
      user_id: values.text("user_id"),
      allowed_surfaces: values.text("allowed_surfaces").split(" "),
    };
    setSecret((await api().call<Schemas["IssuedKey"]>("POST", `${org}/api-keys`, { body })).secret);
  };
  return (
    <>
      <Heading title="API keys" below="Credentials for programs. A key acts as one user.">
        <Choice
          label="Organisation"
          parameter="org"
          options={orgs.map(({ id, name }) => [id, name])}
        />
        <CreateButton
          label="New key"
          disabled={users.length > 0 ? undefined : "The organisation has no users."}
          submit={create}
        >
          <KeyFields users={users} />
        </CreateButton>
      </Heading>
      <Secret noun="key" value={secret} onDone={() => setSecret(undefined)} />
      <ListTable<Key>
        label="API keys"
        path={`${org}/api-keys`}
        empty="This organisation has no keys."
        rowKey="id"
        columns={{
          Name: (key) => (
            <>
              {key.name} {key.current && <Badge state="yours" tone="calm" />}
              {isServers(key) && <small>The server's own key</small>}
            </>
          ),
          "Acts as": (key) => key.created_by_email,
          "Good for": (key) =>
            key.allowed_surfaces.map((name) => SURFACES[name] ?? name).join(", "),
          "Last used": (key) => (key.last_used_at ? <Time at={key.last_used_at} /> : "never"),
          Created: (key) => <Time at={key.created_at} />,
        }}
        actions={(key) => <Revoke apiKey={key} />}
      />
    </>
  );
}

export function Keys() {
  const orgs = useQuery(ORGS, () => api().get<Schemas["Org"][]>(ORGS), "once");
  return <Loaded query={orgs}>{(all) => <OrgKeys orgs={all} />}</Loaded>;
}
