// Form fields that several forms share.
import { tagsOf, usableTemplates } from "../api/templates";
import { useQuery } from "../lib/query";
import { Field, type Values } from "./Form";
import { Problem } from "./Loaded";

export function TemplateField() {
  const { data = [], error } = useQuery("templates", usableTemplates, "once");
  const references = data.flatMap((template) =>
    tagsOf(template).map((tag) => (tag === "latest" ? template.name : `${template.name}:${tag}`)),
  );
  // Every server has the `seed` template, so the form can be submitted before the list has loaded.
  return (
    <>
      <Field label="Template">
        <select name="template">
          {[...new Set(["seed", ...references])].map((reference) => (
            <option>{reference}</option>
          ))}
        </select>
      </Field>
      <Problem message={error} />
    </>
  );
}

export function SizeFields() {
  return (
    <div class="pair">
      <Field label="vCPUs" name="vcpu" type="number" placeholder="Default" />
      <Field label="Memory (MiB)" name="memory_mib" type="number" placeholder="Default" />
    </div>
  );
}

export function sizeOf(values: Values) {
  return { vcpu: values.number("vcpu"), memory_mib: values.number("memory_mib") };
}

export function HostsField({ required }: { required?: boolean }) {
  return (
    <Field
      label="Allowed hosts"
      name="hosts"
      placeholder="example.com *.example.org"
      hint="Domains, wildcards, addresses or ranges, with spaces between them."
      required={required}
    />
  );
}
