import { useState } from "preact/hooks";
import type { Delivery, Webhook } from "space-sdk";
import { api } from "../api/client";
import { words } from "../lib/format";
import { useQuery } from "../lib/query";
import { Badge } from "../ui/Badge";
import { ActionButton } from "../ui/Button";
import { CreateButton, DeleteButton, DialogButton } from "../ui/Dialog";
import { Field, type Values } from "../ui/Form";
import { Heading, Toolbar } from "../ui/Heading";
import { Loaded } from "../ui/Loaded";
import { Secret } from "../ui/Secret";
import { PagedTable } from "../ui/Table";
import { Time } from "../ui/Time";

const WEBHOOKS = "/v1/webhooks";

function nameOf(webhook: Webhook): string {
  return webhook.name || webhook.url;
}

function WebhookFields({ webhook }: { webhook?: Webhook }) {
  return (
    <>
      <Field label="URL" name="url" type="url" defaultValue={webhook?.url} required />
      <Field label="Name" name="name" placeholder="Optional" defaultValue={webhook?.name} />
      <Field
        label="Events"
        name="types"
        placeholder="All"
        hint="Such as sandbox.failed or build.succeeded, with spaces between them."
        defaultValue={webhook?.types.join(" ")}
      />
    </>
  );
}

function bodyOf(values: Values) {
  return {
    url: values.text("url").trim(),
    name: values.text("name").trim(),
    types: words(values.text("types")),
  };
}

function Actions(webhook: Webhook) {
  const path = `${WEBHOOKS}/${webhook.id}`;
  const subject = nameOf(webhook);
  const change = (body: object) => api().call("PATCH", path, { body });
  return (
    <>
      <DialogButton
        label="Edit"
        subject={subject}
        title={`Edit ${subject}`}
        verb="Save"
        submit={(values) => change(bodyOf(values))}
      >
        <WebhookFields webhook={webhook} />
      </DialogButton>
      <ActionButton
        label={webhook.enabled ? "Disable" : "Enable"}
        subject={subject}
        action={() => change({ enabled: !webhook.enabled })}
      />
      <DeleteButton subject={subject} submit={() => api().call("DELETE", path)}>
        <p>Its deliveries go with it, including those that have not yet succeeded.</p>
      </DeleteButton>
    </>
  );
}

export function Webhooks() {
  const [secret, setSecret] = useState<string>();
  const create = async (values: Values) =>
    setSecret((await api().call<Webhook>("POST", WEBHOOKS, { body: bodyOf(values) })).secret);
  return (
    <>
      <Heading title="Webhooks" below="Addresses that are told when a sandbox or a build changes.">
        <CreateButton label="New webhook" submit={create}>
          <WebhookFields />
        </CreateButton>
      </Heading>
      <Secret noun="signing secret" value={secret} onDone={() => setSecret(undefined)} />
      <PagedTable<Webhook>
        label="Webhooks"
        path={WEBHOOKS}
        empty="No webhooks yet."
        rowKey="id"
        columns={{
          Name: (webhook) => (
            <>
              <a href={`#/webhooks/${webhook.id}`}>{nameOf(webhook)}</a>
              {webhook.name && <small>{webhook.url}</small>}
            </>
          ),
          State: (webhook) => <Badge state={webhook.enabled ? "enabled" : "disabled"} />,
          Events: (webhook) => webhook.types.join(", ") || "all",
        }}
        actions={Actions}
      />
    </>
  );
}

export function WebhookPage({ id }: { id: string }) {
  const path = `${WEBHOOKS}/${id}`;
  return (
    <Loaded query={useQuery(path, () => api().get<Webhook>(path))}>
      {(webhook) => (
        <>
          <Heading title={nameOf(webhook)} below={webhook.name && webhook.url} />
          <Toolbar title="Deliveries" />
          <PagedTable<Delivery>
            label="Deliveries"
            path={`${path}/deliveries`}
            empty="Nothing has been sent yet."
            rowKey="id"
            columns={{
              Event: (delivery) => delivery.event_type,
              State: (delivery) => (
                <>
                  <Badge state={delivery.state} />
                  <small>{delivery.last_error ?? delivery.last_status}</small>
                </>
              ),
              Attempts: (delivery) => delivery.attempts,
              Created: (delivery) => <Time at={delivery.created_at} exact />,
            }}
            actions={(delivery) => (
              <ActionButton
                label="Send again"
                subject={delivery.event_type}
                disabled={webhook.enabled ? undefined : "The webhook is disabled."}
                action={() => api().call("POST", `${path}/deliveries/${delivery.id}:retry`)}
              />
            )}
          />
        </>
      )}
    </Loaded>
  );
}
