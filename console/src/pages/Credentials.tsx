import { useMemo } from "preact/hooks";
import { type Credential, newKey, type Schemas } from "space-sdk";
import { api, client } from "../api/client";
import { shortId, words } from "../lib/format";
import { CreateButton, DeleteButton, DialogButton } from "../ui/Dialog";
import { Field, type Values } from "../ui/Form";
import { Heading } from "../ui/Heading";
import { PagedTable } from "../ui/Table";
import { Time } from "../ui/Time";

const CREDENTIALS = "/v1/credential-references";

function nameOf(credential: Credential): string {
  return credential.name ?? shortId(credential.credential_reference_id);
}

function create(values: Values) {
  const body: Schemas["CreateCredential"] = {
    provider: "inline",
    request_id: values.text("request_id"),
    name: values.optional("name"),
    secret: values.text("secret"),
    hosts: words(values.text("hosts")),
    header_name: values.text("header_name").trim(),
    scheme: values.text("scheme") as Schemas["CreateCredential"]["scheme"],
    username: values.optional("username"),
  };
  return api().call("POST", CREDENTIALS, { body });
}

function SecretField() {
  return (
    <Field label="Secret" name="secret" type="password" autocomplete="new-password" required />
  );
}

function CredentialFields() {
  return (
    <>
      {/* This route's idempotency key, so that a second press makes no second credential. */}
      <input type="hidden" name="request_id" value={useMemo(newKey, [])} />
      <Field label="Name" name="name" required />
      <SecretField />
      <Field
        label="Hosts"
        name="hosts"
        placeholder="api.example.com"
        hint="It is sent to no others."
        required
      />
      <div class="pair">
        <Field label="Header" name="header_name" defaultValue="Authorization" required />
        <Field label="Sent as">
          <select name="scheme">
            <option value="bearer">Bearer token</option>
            <option value="basic">Basic password</option>
            <option value="raw">The secret alone</option>
          </select>
        </Field>
      </div>
      <Field label="User name" name="username" placeholder="Only for a basic password" />
    </>
  );
}

function Actions(credential: Credential) {
  const subject = nameOf(credential);
  return (
    <>
      {credential.provider === "inline" && (
        <DialogButton
          label="Rotate"
          subject={subject}
          title={`A new secret for ${subject}`}
          submit={(values) => client().credentials.rotate(credential, values.text("secret"))}
        >
          <SecretField />
        </DialogButton>
      )}
      <DeleteButton subject={subject} submit={() => client().credentials.delete(credential)}>
        <p>The secret is forgotten. A credential that a policy still uses is not deleted.</p>
      </DeleteButton>
    </>
  );
}

export function Credentials() {
  return (
    <>
      <Heading
        title="Credentials"
        below="Secrets that the server adds to a sandbox's requests, and that the sandbox never sees."
      >
        <CreateButton label="New credential" submit={create}>
          <CredentialFields />
        </CreateButton>
      </Heading>
      <PagedTable<Credential>
        label="Credentials"
        path={CREDENTIALS}
        empty="No credentials yet."
        rowKey="credential_reference_id"
        columns={{
          Name: (credential) => (
            <>
              {nameOf(credential)}
              <small>{credential.credential_reference_id}</small>
            </>
          ),
          Hosts: (credential) => credential.hosts.join(", ") || "any that a policy names",
          Header: (credential) => `${credential.header_name} (${credential.scheme})`,
          Changed: (credential) => <Time at={credential.updated_at} />,
        }}
        actions={Actions}
      />
    </>
  );
}
