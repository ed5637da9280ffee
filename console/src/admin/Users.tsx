import { useState } from "preact/hooks";
import type { Schemas } from "space-sdk";
import { isSignedInAs, ROOT } from "../api/accounts";
import { ADMIN, api } from "../api/client";
import { CreateButton, DeleteButton, DialogButton } from "../ui/Dialog";
import { Field, type Values } from "../ui/Form";
import { Toolbar } from "../ui/Heading";
import { Problem } from "../ui/Loaded";
import { ListTable } from "../ui/Table";
import { Time } from "../ui/Time";

type User = Schemas["User"];

const ROLES: Record<string, string> = { member: "Member", organization_admin: "Admin" };

function RoleField({ role = "member" }: { role?: string }) {
  const [chosen, setChosen] = useState(role);
  return (
    <Field label="Role">
      <select name="role" value={chosen} onChange={(event) => setChosen(event.currentTarget.value)}>
        {Object.entries(ROLES).map(([value, text]) => (
          <option value={value}>{text}</option>
        ))}
      </select>
    </Field>
  );
}

function PasswordField() {
  return (
    <Field
      label="Password"
      name="password"
      type="password"
      autocomplete="new-password"
      hint="At least 8 characters."
      required
    />
  );
}

function Actions({ id, email, role }: User) {
  const path = `${ADMIN}/users/${id}`;
  const isFixed = email === ROOT ? "The server's own key acts as this admin." : undefined;
  const ifOwn = (warning: string) => isSignedInAs(email) && <Problem message={warning} />;
  return (
    <>
      <DialogButton
        label="Set password"
        subject={`of ${email}`}
        title={`A new password for ${email}`}
        submit={(values) =>
          api().call("PATCH", path, { body: { password: values.text("password") } })
        }
      >
        <PasswordField />
        <p>Wherever this user has signed in with a password, they are signed out.</p>
      </DialogButton>
      <DialogButton
        label="Set role"
        subject={`of ${email}`}
        title={`The role of ${email}`}
        disabled={isFixed}
        submit={(values) =>
          api().call("PUT", `${path}/role`, { body: { role: values.text("role") } })
        }
      >
        <RoleField role={role} />
        {ifOwn("This is you. As a member, you could not undo this.")}
      </DialogButton>
      <DeleteButton subject={email} disabled={isFixed} submit={() => api().call("DELETE", path)}>
        <p>Their API keys stop working. The organisation keeps their sandboxes.</p>
        {ifOwn("This is you. You will be signed out, and cannot sign in again.")}
      </DeleteButton>
    </>
  );
}

export function Users({ path }: { path: string }) {
  const create = (values: Values) => api().call("POST", path, { body: Object.fromEntries(values) });
  return (
    <>
      <Toolbar title="Users">
        <CreateButton label="New user" submit={create}>
          <Field label="Email" name="email" required />
          <PasswordField />
          <RoleField />
        </CreateButton>
      </Toolbar>
      <ListTable<User>
        label="Users"
        path={path}
        empty="No users yet."
        rowKey="id"
        columns={{
          Email: (user) => user.email,
          Role: (user) => ROLES[user.role] ?? user.role,
          Created: (user) => <Time at={user.created_at} />,
        }}
        actions={Actions}
      />
    </>
  );
}
