import type { Schemas, Template } from "space-sdk";
import { api } from "../api/client";
import { parseDestinations, policyAllowing } from "../api/network";
import { linkTo, SANDBOXES } from "../api/sandboxes";
import { TEMPLATES } from "../api/templates";
import { CreateButton } from "../ui/Dialog";
import { Field, type Values } from "../ui/Form";
import { HostsField, SizeFields, sizeOf, TemplateField } from "../ui/fields";

async function create(values: Values) {
  const template = values.text("template");
  const hosts = parseDestinations(values.text("allow"));
  const inherited = await api().get<Template>(`${TEMPLATES}/${template.replace(/:.*/, "")}`);
  // Unless the template has a policy to inherit, send one even if it allows nothing. Without a
  // policy, denied connections are not logged.
  const inherits = hosts.length === 0 && inherited.network_policy;
  const body: Schemas["CreateSandbox"] = {
    template,
    name: values.optional("name"),
    resources: sizeOf(values),
    network_policy: inherits ? undefined : policyAllowing(hosts),
  };
  const { sandbox_id } = await api().call<Schemas["Accepted"]>("POST", SANDBOXES, { body });
  location.hash = linkTo({ id: sandbox_id }, "terminal");
}

export function NewSandbox() {
  return (
    <CreateButton label="New sandbox" submit={create}>
      <Field label="Name" name="name" placeholder="Optional" />
      <TemplateField name="template" />
      <SizeFields />
      <HostsField label="Allowed hosts" name="allow" />
    </CreateButton>
  );
}
