import { call, get } from "../api/client";
import { parseDestinations, policyAllowing } from "../api/network";
import { SANDBOXES } from "../api/sandboxes";
import { TEMPLATES } from "../api/templates";
import type { Template } from "../api/types";
import { DialogButton } from "../ui/Dialog";
import { Field, type Values } from "../ui/Form";
import { HostsField, SizeFields, sizeOf, TemplateField } from "../ui/fields";

async function create(values: Values) {
  const template = values.text("template");
  const hosts = parseDestinations(values.text("hosts"));
  const inherited = await get<Template>(`${TEMPLATES}/${template.replace(/:.*/, "")}`);
  // Unless the template has a policy to inherit, send one even if it allows nothing. Without a
  // policy, denied connections are not logged.
  const inherits = hosts.length === 0 && inherited.network_policy;
  const { sandbox_id } = await call<{ sandbox_id: string }>("POST", SANDBOXES, {
    template,
    name: values.optional("name"),
    resources: sizeOf(values),
    network_policy: inherits ? undefined : policyAllowing(hosts),
  });
  location.hash = `#/sandboxes/${sandbox_id}`;
}

export function NewSandbox() {
  return (
    <DialogButton
      label="New sandbox"
      title="New sandbox"
      verb="Create"
      kind="primary"
      submit={create}
    >
      <Field label="Name" name="name" placeholder="Optional" />
      <TemplateField />
      <SizeFields />
      <HostsField />
    </DialogButton>
  );
}
